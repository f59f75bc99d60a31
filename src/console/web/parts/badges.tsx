import type { ReactNode } from 'react';
import type { Ending, Summary } from '../../../protocol/replies.js';
import { link } from '../shell/router.js';
import { score, shortId, tidy } from './format.js';
import type { Tone } from './states.js';

export const ENDINGS: Record<Ending | 'running', { tone: Tone; meaning: string }> = {
  running: { tone: 'info', meaning: 'The episode is still open.' },
  terminated: { tone: 'plain', meaning: "The environment's score ended the episode." },
  finished: { tone: 'plain', meaning: 'The trainer ended the episode, and it was scored.' },
  max_steps: { tone: 'warn', meaning: 'The episode reached its limit of steps, and was scored.' },
  timeout: { tone: 'warn', meaning: 'A step passed its deadline, which ended the episode.' },
  cancelled: { tone: 'warn', meaning: 'A step was cancelled, which ended the episode.' },
  crashed: { tone: 'warn', meaning: 'The application crashed in a step, and the episode was scored.' },
  error: { tone: 'bad', meaning: 'The episode ended in an error, so it has no reward.' },
  abandoned: {
    tone: 'plain',
    meaning: 'The episode was reset or closed before its end, so it has no reward.',
  },
  closed: { tone: 'plain', meaning: 'A session in production ended. It has no reward.' },
};

export function Badge({
  tone = 'plain',
  title,
  children,
}: {
  tone?: Tone;
  title?: string;
  children: ReactNode;
}) {
  return (
    <span className={`badge ${tone}`} title={title}>
      {children}
    </span>
  );
}

export function EndBadge({ reason }: { reason: Ending | null }) {
  const { tone, meaning } = ENDINGS[reason ?? 'running'];
  return (
    <Badge tone={tone} title={meaning}>
      {reason ?? 'running'}
    </Badge>
  );
}

export const toneOf = (reward: number): Tone =>
  tidy(reward) > 0 ? 'good' : tidy(reward) < 0 ? 'bad' : 'plain';

/** Null is no reward, which is not a reward of 0. */
export function Reward({ value }: { value: number | null }) {
  if (value === null) return <span className="muted">none</span>;
  return (
    <span className={`reward ${toneOf(value)}`} title={String(tidy(value))}>
      {score(value)}
    </span>
  );
}

/** Only an episode that reached its end has a reward. What another had earned is said to be that. */
export function Total({
  of: { end_reason, total_reward },
}: {
  of: Pick<Summary, 'end_reason' | 'total_reward'>;
}) {
  if (end_reason === 'error' || total_reward === null) return <Reward value={null} />;
  if (end_reason === null) return <span className="muted">{score(total_reward)} so far</span>;
  if (end_reason !== 'abandoned') return <Reward value={total_reward} />;
  return <span className="muted">none{tidy(total_reward) !== 0 && ` (left at ${score(total_reward)})`}</span>;
}

export function ByHand({ of }: { of: Summary }) {
  return of.labels?.played_by === 'hand' && <Badge title="It counts in no mean">by hand</Badge>;
}

export function ParentLink({ of: { id, step } }: { of: NonNullable<Summary['parent']> }) {
  return (
    <a href={link(`trajectories/${id}`, { step })}>
      {shortId(id)}, step {step}
    </a>
  );
}

/** Labelled figures in a row. An entry that is false or undefined is left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of).map(
        ([label, value]) =>
          value !== undefined &&
          value !== false && (
            <div key={label}>
              <dt>{label}</dt>
              <dd aria-label={label}>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

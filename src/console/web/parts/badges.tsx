import type { ReactNode } from 'react';
import type { Ending } from '../../../protocol/replies.js';
import { amount } from './format.js';
import type { Tone } from './states.js';

export const ENDINGS: Record<Ending | 'running', { tone: Tone; meaning: string }> = {
  running: { tone: 'info', meaning: 'The episode is still open.' },
  terminated: { tone: 'plain', meaning: "The environment's score ended the episode." },
  finished: { tone: 'plain', meaning: 'The trainer ended the episode, and it was scored.' },
  max_steps: { tone: 'warn', meaning: 'The episode reached its limit of steps, and was scored.' },
  timeout: { tone: 'warn', meaning: 'A step passed its deadline, which ended the episode.' },
  cancelled: { tone: 'warn', meaning: 'A step was cancelled, which ended the episode.' },
  error: { tone: 'bad', meaning: 'The environment failed, so the episode has no reward.' },
  abandoned: { tone: 'plain', meaning: 'The episode was reset or closed before its end.' },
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

export const toneOf = (reward: number): Tone => (reward > 0 ? 'good' : reward < 0 ? 'bad' : 'plain');

/** Null is no reward, which is not a reward of 0. */
export function Reward({ value }: { value: number | null }) {
  if (value === null) return <span className="muted">none</span>;
  return (
    <span className={`reward ${toneOf(value)}`} title={String(value)}>
      {amount(value)}
    </span>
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

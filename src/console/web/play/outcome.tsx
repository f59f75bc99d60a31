import { useEffect, useRef } from 'react';
import type { Ending, ModelCall, Step } from '../../../protocol/replies.js';
import { ENDINGS, toneOf, Total } from '../parts/badges.js';
import { Notice } from '../parts/states.js';
import { Components } from '../timeline/step-body.js';
import { componentsOf, sumComponents } from '../timeline/steps.js';
import { VerdictLists } from '../verdict/lists.js';
import { verdictOf } from '../verdict/read.js';

interface Props {
  reason: Ending | null;
  total: number | null;
  steps: Step[];
  calls: ModelCall[];
  error?: string;
  /** The form that had the keyboard has just gone. */
  takeFocus?: boolean;
}

/** The step that ended the episode is not always the last: a turn, or a run of code, comes after its calls. */
function outcomeOf(steps: Step[]): unknown {
  return steps
    .filter((step) => step.end_reason ?? step === steps.at(-1))
    .map(({ metadata }) => metadata?.outcome)
    .findLast((outcome) => typeof outcome === 'string');
}

/** The error of the last model call, where no step but the last came after it. */
function lastCallError(steps: Step[], calls: ModelCall[]): string | undefined {
  const call = calls.at(-1);
  return call && call.after_step >= (steps.at(-1)?.index ?? 0) - 1 ? call.error : undefined;
}

/** Why an episode ended, and what its reward is made of. */
export function Outcome({ reason, total, steps, calls, error, takeFocus }: Props) {
  const card = useRef<HTMLElement>(null);
  useEffect(() => {
    if (takeFocus && document.activeElement === document.body) card.current?.focus();
  }, [takeFocus]);

  const scored = steps.map(componentsOf).filter((components) => components.length > 0);
  const sums = sumComponents(scored.flat());
  const verdict = verdictOf(steps);
  const outcome = verdict?.outcome ?? (reason && outcomeOf(steps));
  const failedCall = reason === 'error' ? lastCallError(steps, calls) : undefined;

  return (
    <section className="card stack outcome" aria-label="Outcome" tabIndex={-1} ref={card}>
      <h2>{reason ? 'Outcome' : 'So far'}</h2>
      {typeof outcome === 'string' && <p className={`big verdict ${toneOf(total ?? 0)}`}>{outcome}</p>}
      <p className="big">
        Reward <Total of={{ end_reason: reason, total_reward: total }} />
      </p>
      <p>{ENDINGS[reason ?? 'running'].meaning}</p>
      {error && <Notice tone="bad">{error}</Notice>}
      {failedCall !== undefined && !error?.includes(failedCall) && (
        <Notice tone="warn">The last call to the model's endpoint failed: {failedCall}</Notice>
      )}
      {verdict && <VerdictLists of={verdict} />}
      {sums.size > 0 && (
        <div>
          <h3>{scored.length > 1 ? `Components, summed over ${scored.length} steps` : 'Components'}</h3>
          <Components of={[...sums]} />
        </div>
      )}
    </section>
  );
}

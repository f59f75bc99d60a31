import { memo, useState } from 'react';
import type { Difference, Step } from '../../../protocol/replies.js';
import { Badge, EndBadge, toneOf } from '../parts/badges.js';
import { amount, gist } from '../parts/format.js';
import { StepBody } from './step-body.js';
import { canFork, read } from './steps.js';

interface Props {
  step: Step;
  /** Until someone opens or closes this row. */
  openAtFirst: boolean;
  difference?: Difference;
  /** The reward that a replay gave, where it is another. */
  rescored?: number | null;
  onFork?: (index: number) => void;
}

export const StepRow = memo(function StepRow({ step, openAtFirst, difference, rescored, onFork }: Props) {
  const [toggled, setToggled] = useState<boolean>();
  const open = toggled ?? openAtFirst;
  const { index, reward, end_reason } = step;
  const reading = read(step);
  const { name, turn, input = turn?.message, output = turn?.response, failure } = reading;
  const result = failure?.message ?? (output === undefined ? '' : gist(output));
  return (
    <li className={difference ? 'step differs' : 'step'} aria-label={`Step ${index}`} data-step={index}>
      <div className="step-head">
        <button className="toggle" aria-expanded={open} onClick={() => setToggled(!open)}>
          <span className="index">{index}</span>
          <strong>{name}</strong>
          <span className="clip muted">
            {!open && [gist(input ?? {}), result].filter(Boolean).join('  →  ')}
          </span>
          {step.transport === 'code' && <Badge>from code</Badge>}
          {difference && <Badge tone="bad">first difference</Badge>}
          {failure && failure.kind !== end_reason && <Badge tone="bad">{failure.kind}</Badge>}
          {end_reason && <EndBadge reason={end_reason} />}
          {reward !== null && (reward !== 0 || open || end_reason) && (
            <Badge tone={toneOf(reward)}>reward {amount(reward)}</Badge>
          )}
          {rescored !== undefined && (
            <Badge tone="warn">now {rescored === null ? 'none' : amount(rescored)}</Badge>
          )}
        </button>
        {onFork && canFork(step) && (
          <button
            className="quiet small"
            data-once
            aria-label={`Fork from step ${index}`}
            title="Play on from the state after this step"
            onClick={() => onFork(index)}
          >
            Fork
          </button>
        )}
      </div>
      {open && <StepBody step={step} reading={reading} difference={difference} />}
    </li>
  );
});

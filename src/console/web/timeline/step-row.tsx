import { memo, useState } from 'react';
import type { Difference, Step } from '../../../protocol/replies.js';
import { Badge, EndBadge, toneOf } from '../parts/badges.js';
import { score, tidy } from '../parts/format.js';
import { changeOf, type Rescored } from './rescored.js';
import { StepBody } from './step-body.js';
import { lineOf, read, wasCutShort } from './steps.js';

interface Props {
  step: Step;
  /** Until someone opens or closes this row. */
  openAtFirst: boolean;
  difference?: Difference;
  rescored?: Rescored;
  /** The address names this step. */
  isChosen: boolean;
  onChoose: (index: number) => void;
  onFork?: (index: number) => void;
}

export const StepRow = memo(function StepRow(props: Props) {
  const { step, openAtFirst, difference, rescored, isChosen, onChoose, onFork } = props;
  const [toggled, setToggled] = useState<boolean>();
  const open = toggled ?? openAtFirst;
  const { index, reward, end_reason } = step;
  const reading = read(step);
  const { name, failure } = reading;
  return (
    <li
      className={difference ? 'step differs' : 'step'}
      aria-label={`Step ${index}`}
      aria-current={isChosen || undefined}
      data-step={index}
    >
      <div className="step-head">
        <button
          className="toggle"
          aria-expanded={open}
          onClick={() => {
            setToggled(!open);
            onChoose(index);
          }}
        >
          <span className="index">{index}</span>
          <strong>{name}</strong>
          <span className="clip muted">{!open && lineOf(reading)}</span>
          {step.transport === 'code' && <Badge>from code</Badge>}
          {difference && <Badge tone="bad">first difference</Badge>}
          {failure && failure.kind !== end_reason && <Badge tone="bad">{failure.kind}</Badge>}
          {end_reason && <EndBadge reason={end_reason} />}
          {reward !== null && (tidy(reward) !== 0 || open || end_reason || rescored) && (
            <Badge tone={toneOf(reward)}>reward {score(reward)}</Badge>
          )}
          {rescored && (
            <Badge tone="warn">
              {rescored.reward ? `now ${changeOf(rescored.reward)[1]}` : 'components changed'}
            </Badge>
          )}
        </button>
        {onFork && !wasCutShort(step) && (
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
      {open && <StepBody step={step} reading={reading} difference={difference} rescored={rescored} />}
    </li>
  );
});

import type { Difference, ReplayReport, Step } from '../../../protocol/replies.js';
import { amount, count, score } from '../parts/format.js';
import { Notice } from '../parts/states.js';
import {
  changedComponents,
  changeOf,
  ComponentChanges,
  differ,
  type Rescored,
} from '../timeline/rescored.js';
import { componentsOf, sumComponents } from '../timeline/steps.js';

interface Props {
  report: ReplayReport;
  rescore: boolean;
  steps: Step[];
  rescores: ReadonlyMap<number, Rescored>;
  onShow: (step: number) => void;
}

/** What a replay found. It is green only where every step ran again and earned just what it had. */
export function Verdict({ report, rescore, steps, rescores, onShow }: Props) {
  const { difference, steps_recorded, steps_replayed, recorded_reward, replayed_reward } = report;
  const isPartial = steps_replayed < steps_recorded;
  const [first] = rescores.keys();
  const [recorded, now] = changeOf([recorded_reward, replayed_reward]);
  const components = changedComponents(
    sumComponents(steps.slice(1, steps_replayed + 1).flatMap(componentsOf)),
    sumComponents(report.components.flatMap((each) => Object.entries(each ?? {}))),
  );
  const title = rescore ? 'Rescored' : isPartial ? 'The replay matches in part' : 'The replay matches';
  const isAsRecorded = !difference && !isPartial && first === undefined;
  return (
    <Notice tone={difference ? 'bad' : isAsRecorded ? 'good' : 'warn'}>
      <p>
        {difference ? <Departure of={difference} last={steps_recorded} /> : <strong>{title}:</strong>}{' '}
        {amount(steps_replayed)} of {count(steps_recorded, 'step')} ran again, for a total reward of{' '}
        {differ([recorded_reward, replayed_reward])
          ? `${now}, where ${recorded} was recorded${isPartial ? ' for them' : ''}.`
          : `${score(replayed_reward)}${isAsRecorded ? ', as recorded' : ''}.`}{' '}
        {!difference &&
          isPartial &&
          `Step ${steps_replayed + 1} was left out: it ended in ${steps[steps_replayed + 1]?.end_reason ?? 'a failure'}, so it can't run again.`}{' '}
        {first !== undefined && (
          <>
            {count(rescores.size, 'step')} scored differently, from{' '}
            <button className="link" onClick={() => onShow(first)}>
              step {first}
            </button>
            .
          </>
        )}
      </p>
      {components.length > 0 && <ComponentChanges of={components} />}
    </Notice>
  );
}

function Departure({ of: { step, path, replayed }, last }: { of: Difference; last: number }) {
  if (path !== 'done') {
    return (
      <>
        <strong>The replay differs</strong> at step {step}, in <code>{path}</code>.
      </>
    );
  }
  return (
    <>
      <strong>The episode {replayed ? 'now ends' : 'no longer ends'}</strong> at step {step}
      {step < last && `, and its record goes on to step ${last}`}.
    </>
  );
}

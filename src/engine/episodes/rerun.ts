import { setImmediate as nextTurn } from 'node:timers/promises';
import { ERROR_ID } from '../../config/log.js';
import { OpenEnvError, quote } from '../../protocol/errors.js';
import type { Difference } from '../../protocol/replies.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { INFRASTRUCTURE } from '../instances/call.js';
import type { ServedEnvironment } from '../registry/served-environment.js';
import { parseAction, type StepAction } from './actions.js';
import type { Episode } from './episode.js';
import type { StepRecord, Trajectory } from './recording.js';
import type { Outcome } from './replies.js';

const MAX_TURN_MS = 10;

/** Loads a trajectory that this server could have made. */
export async function loadForRerun(
  { recorder, definition }: ServedEnvironment,
  id: string,
): Promise<Trajectory> {
  if (!recorder)
    throw new OpenEnvError(
      'bad_request',
      'Recording is off (OPENENV_STORE), so there is no trajectory to start from.',
    );
  const trajectory = await recorder.load(id);
  if (
    trajectory.environment !== definition.name ||
    trajectory.mode !== 'simulation' ||
    !definition.episodic
  ) {
    throw new OpenEnvError(
      'bad_request',
      `Trajectory ${id} is of ${quote(trajectory.environment)} in ${trajectory.mode}; only those of ${quote(definition.name)} in simulation can run here.`,
    );
  }
  return trajectory;
}

/** A step that was cut short or failed left a state that running it again would not give. */
export function isRepeatable({ endReason }: Pick<StepRecord, 'endReason'>): boolean {
  return endReason !== 'timeout' && endReason !== 'cancelled' && endReason !== 'error';
}

/**
 * Takes recorded steps again on a new episode, up to the first that differs.
 * With `judgeAgain`, rewards may differ, and the run stops where `score` now ends the episode.
 */
export async function rerun(
  served: ServedEnvironment,
  episode: Episode,
  steps: StepRecord[],
  judgeAgain = false,
): Promise<{ outcomes: Outcome[]; difference?: Difference }> {
  const outcomes: Outcome[] = [];
  let since = performance.now();
  for (const step of steps) {
    if (episode.endReason) break;
    // Steps that never wait would keep every other session waiting.
    if (performance.now() - since > MAX_TURN_MS) since = await nextTurn().then(() => performance.now());
    let outcome: Outcome;
    try {
      outcome =
        step.index === 0
          ? { ...(await episode.reset()), reward: null, done: false }
          : await episode.step(parseAction(JSON.parse(step.action), served.definition) as StepAction, {
              caller: step.caller ?? INFRASTRUCTURE,
              transport: 'local',
            });
    } catch (error) {
      if (!(error instanceof OpenEnvError)) throw error;
      return { outcomes, difference: { step: step.index, path: 'error', replayed: error.message } };
    }
    outcomes.push(outcome);
    const difference = compare(step, outcome, judgeAgain);
    if (difference) return { outcomes, difference: { step: step.index, ...difference } };
  }
  return { outcomes };
}

type Mismatch = Omit<Difference, 'step'>;

function compare(step: StepRecord, outcome: Outcome, judgeAgain: boolean): Mismatch | undefined {
  // An unexpected exception gets a new id each time.
  const read = (text: string): unknown => JSON.parse(text.replace(ERROR_ID, '(error id)'));
  const observed =
    step.observation === outcome.observation
      ? undefined
      : firstMismatch('observation', read(step.observation), read(outcome.observation));
  if (observed || judgeAgain) return observed;
  return (
    firstMismatch('reward', step.reward, outcome.reward) ??
    firstMismatch('done', step.endReason !== undefined, outcome.done)
  );
}

export function firstMismatch(path: string, recorded: unknown, replayed: unknown): Mismatch | undefined {
  const alike =
    (isFields(recorded) && isFields(replayed)) || (Array.isArray(recorded) && Array.isArray(replayed));
  if (!alike) return recorded === replayed ? undefined : { path, recorded, replayed };
  const [before, after] = [recorded as Fields, replayed as Fields];
  // A tool's result holds its value three times, and `data` shows a difference best.
  const first = path === 'observation.result' ? ['data'] : [];
  for (const key of new Set([...first, ...Object.keys(before), ...Object.keys(after)])) {
    // `content` is `data` as text, in which the order of keys would count.
    if (first.length > 0 && key === 'content' && isTextOfData(before)) continue;
    const mismatch = firstMismatch(`${path}.${key}`, before[key], after[key]);
    if (mismatch) return mismatch;
  }
  return undefined;
}

function isTextOfData({ content, data }: Fields): boolean {
  return (
    Array.isArray(content) && content.length === 1 && (content[0] as Fields).text === JSON.stringify(data)
  );
}

export function describeDifference({ step, path, recorded, replayed }: Difference): string {
  const show = (value: unknown) => {
    const text = JSON.stringify(value) ?? 'nothing';
    return text.length > 200 ? `${text.slice(0, 200)}…` : text;
  };
  return `step ${step} differs at ${path}: recorded ${show(recorded)}, now ${show(replayed)}`;
}

import { ERROR_ID } from '../../config/log.js';
import { clip, OpenEnvError, quote } from '../../protocol/errors.js';
import { parseExact, toJson } from '../../protocol/json.js';
import type { Difference } from '../../protocol/replies.js';
import { whole } from '../../protocol/text.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { cancelled, INFRASTRUCTURE } from '../calls/call.js';
import { Definition } from '../definition/definition.js';
import type { ServedEnvironment } from './served-environment.js';
import { TimeSlice } from '../calls/time-slice.js';
import { parseAction, parseTurn, type StepAction } from './actions.js';
import type { Episode } from './episode.js';
import type { Pages, StepRecord, Trajectory } from './recording.js';
import type { Outcome } from './replies.js';
import type { Request } from './request.js';
import { propertiesOf } from '../../authoring/schemas/subschemas.js';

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
    definition.mode !== 'simulation'
  ) {
    throw new OpenEnvError(
      'bad_request',
      `Trajectory ${id} is of ${quote(trajectory.environment)} in ${trajectory.mode}; only those of ${quote(definition.name)} in simulation can run here.`,
    );
  }
  if (trajectory.stepCount === 0 && !isRepeatable(await stepOf(trajectory, 0)))
    throw new OpenEnvError('bad_request', `Trajectory ${id} failed in its reset, so it has no step to run.`);
  return trajectory;
}

/** A step that was cut short or failed left a state that running it again would not give. */
export function isRepeatable({ endReason }: Pick<StepRecord, 'endReason'>): boolean {
  return endReason !== 'timeout' && endReason !== 'cancelled' && endReason !== 'error';
}

/** One step of a trajectory. */
export async function stepOf(trajectory: Trajectory, index: number): Promise<StepRecord> {
  for await (const [step] of trajectory.steps(index, index)) if (step) return step;
  throw new OpenEnvError('not_found', `Trajectory ${trajectory.id} has no step ${index}.`);
}

/** The last step whose state is known. Only the very last, and the open actions around it, can have been cut short. */
export async function lastRepeatable(trajectory: Trajectory): Promise<StepRecord> {
  let last = await stepOf(trajectory, trajectory.stepCount);
  while (!isRepeatable(last)) last = await stepOf(trajectory, last.index - 1);
  return last;
}

/** Where a fork starts by default. Code that was cut short is left out whole, so that its caller can send it again. */
export async function lastWhole(trajectory: Trajectory): Promise<StepRecord> {
  let last = await lastRepeatable(trajectory);
  while (last.transport === 'code') last = await stepOf(trajectory, last.index - 1);
  return last;
}

/** Takes one recorded step again. A turn or a code run is not run again: its calls were steps, and its result is recorded. */
function retake(
  episode: Episode,
  step: StepRecord,
  definition: Definition,
  request: Request,
  effects: StepRecord['effects'],
): Promise<Outcome> {
  const sent = parseExact(step.action);
  const kind = step.kind === 'turn' && takesOwnMessage(definition) ? 'typed' : step.kind;
  const action = kind === 'turn' ? parseTurn(sent) : (parseAction(sent, definition) as StepAction);
  if (kind !== 'turn' && kind !== 'code') return episode.step(action, request, { effects });
  const { inner_steps, inner_reward } = step.metadata ?? {};
  const completed = { kind, result: { observation: step.observation }, inner: { inner_steps, inner_reward } };
  return episode.step(action, request, { effects, completed });
}

export interface Rerun {
  /** What each step earns now, from step 1. */
  rewards: (number | null)[];
  /** And its components, or null. */
  components: (Record<string, number> | null)[];
  /** What the same steps had earned. */
  recordedReward: number;
  difference?: Difference;
}

/**
 * Takes recorded steps again on a new episode, up to the first that differs.
 * With `judgeAgain`, rewards may differ, but the episode must still end where it did.
 */
export async function rerun(
  { definition }: ServedEnvironment,
  episode: Episode,
  pages: Pages,
  { judgeAgain = false, signal }: { judgeAgain?: boolean; signal?: Request['signal'] } = {},
): Promise<Rerun> {
  const result: Rerun = { rewards: [], components: [], recordedReward: 0 };
  const slice = new TimeSlice();
  for await (const page of pages) {
    for (const step of page) {
      if (slice.isOver) await slice.yield();
      if (signal?.aborted) throw cancelled();
      const request: Request = {
        caller: step.caller ?? INFRASTRUCTURE,
        transport: 'local',
        timeoutS: step.timeoutS,
        signal,
      };
      const effects = step.effects?.filter(({ phase }) => !(judgeAgain && phase === 'score'));
      let outcome: Outcome;
      try {
        outcome =
          step.index === 0
            ? { ...(await episode.reset(request, effects)), reward: null, done: false }
            : await retake(episode, step, definition, request, effects);
      } catch (error) {
        if (!(error instanceof OpenEnvError)) throw error;
        return { ...result, difference: { step: step.index, path: 'error', replayed: error.message } };
      }
      if (step.index > 0) {
        result.rewards.push(outcome.reward);
        result.components.push((outcome.metadata?.reward_components ?? null) as Rerun['components'][number]);
      }
      result.recordedReward = step.totalReward;
      const difference = compare(step, outcome, judgeAgain);
      if (difference) return { ...result, difference: { step: step.index, ...difference } };
    }
  }
  return result;
}

type Mismatch = Omit<Difference, 'step'>;

function compare(step: StepRecord, outcome: Outcome, judgeAgain: boolean): Mismatch | undefined {
  // An unexpected exception gets a new id each time.
  const read = (text: string): unknown => parseExact(text.replace(ERROR_ID, '(error id)'));
  const before = whole(step.observation);
  const now = whole(outcome.observation);
  const observed = before === now ? undefined : firstMismatch('observation', read(before), read(now));
  return (
    observed ??
    (judgeAgain ? undefined : firstMismatch('reward', step.reward, outcome.reward)) ??
    firstMismatch('done', step.endReason !== undefined, outcome.done)
  );
}

export function firstMismatch(path: string, recorded: unknown, replayed: unknown): Mismatch | undefined {
  const alike =
    (isFields(recorded) && isFields(replayed)) || (Array.isArray(recorded) && Array.isArray(replayed));
  if (!alike) return recorded === replayed ? undefined : { path, recorded, replayed };
  const before = recorded as Fields;
  const after = replayed as Fields;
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
  return Array.isArray(content) && content.length === 1 && (content[0] as Fields).text === toJson(data);
}

export function describeDifference({ step, path, recorded, replayed }: Difference): string {
  const show = (value: unknown) => (value === undefined ? 'nothing' : clip(toJson(value)));
  return `step ${step} differs at ${path}: recorded ${show(recorded)}, now ${show(replayed)}`;
}

/** Where the class's own action has a `message`, a stored step with that field is no turn. */
function takesOwnMessage({ schemas }: Definition): boolean {
  return 'message' in propertiesOf(schemas.action?.jsonSchema ?? {});
}

import { kindOf } from '../../../protocol/steps.js';
import type { EpisodeState, Fields, ResetOptions, StepResult } from '../../../protocol/wire.js';
import type { Labels } from '../../../protocol/labels.js';
import { addRewards } from '../../../protocol/rewards.js';
import { request } from '../api/http.js';
import type { ModelCall, Step, Trajectory } from '../../../protocol/replies.js';
import { wasCutShort } from '../timeline/steps.js';

/** Drawn at each load, since a duplicated tab would share a name that was kept in storage. */
export const SESSION = `console-${crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36)}`;

export type State = EpisodeState & Fields;

/** The episode in play. */
export interface Episode {
  /** The reset that starts it again, with the seed that the server drew. */
  start: ResetOptions;
  parent: Trajectory['parent'];
  steps: Step[];
  calls: ModelCall[];
  state: State;
  status: NonNullable<State['episode']>;
  /** The server no longer has its session. */
  lost?: boolean;
  /** Why the server's state could not be read since the last action. Until it can, the episode is as its replies told. */
  behind?: string;
  /** An action that got no answer, until it is known whether it was taken. */
  unanswered?: Fields;
}

/** Keeps what a person plays out of every mean. */
const BY_HAND: Labels = { played_by: 'hand' };

let holdsSlot = false;
const post = (path: string, body: unknown) => request<StepResult>('POST', path, { body, session: SESSION });

export async function reset(options: ResetOptions, takesLabels: boolean): Promise<Episode> {
  holdsSlot = true;
  const reply = await post('reset', takesLabels ? { ...options, labels: BY_HAND } : options);
  const state = await readState();
  const status = state.episode;
  if (!status) throw new Error('The session was closed as soon as it had started.');
  if (!status.trajectory_id) {
    const steps = [{ ...toStep(0, null, reply), metadata: undefined }];
    return { start: { ...options, seed: status.seed }, parent: null, steps, calls: [], state, status };
  }
  // The record has a fork's earlier steps, and the task that a seed picked.
  const record = await readRecord(status.trajectory_id);
  return {
    start: startOf(record),
    parent: record.parent,
    steps: record.steps,
    calls: record.model_calls,
    state,
    status,
  };
}

let sent = 0;
/** A browser may send a request again by itself. With an id, that is still one step. */
export const step = (action: Fields) => post('step', { action, request_id: String(++sent) });

interface Taken {
  action: Fields;
  reply: StepResult;
}

/** An episode with one more step, from that step's reply alone. */
export function afterReply(episode: Episode, { action, reply }: Taken): Episode {
  if (action.type === 'list_tools' && 'tools' in reply.observation) return episode;
  const { state, status, steps } = episode;
  const taken = toStep(state.step_count + 1, action, reply);
  return {
    ...episode,
    steps: [...steps, taken],
    unanswered: undefined,
    state: { ...state, step_count: taken.index },
    status: {
      ...status,
      done: reply.done,
      end_reason: taken.end_reason ?? null,
      total_reward: addRewards(status.total_reward ?? 0, reply.reward ?? 0),
    },
  };
}

/** Brings an episode up to date: with the step just taken, or with those that an agent took over MCP. */
export async function catchUp(episode: Episode, taken?: Taken): Promise<Episode> {
  const state = await readState();
  const status = state.episode;
  if (!status || state.episode_id !== episode.state.episode_id)
    return afterLoss(taken ? afterReply(episode, taken) : episode);
  let { steps, calls } = episode;
  const missing = state.step_count - (steps.at(-1)?.index ?? 0);
  // A harness's turn has model calls, which only the record holds.
  const known = taken && kindOf({ action: taken.action, metadata: taken.reply.metadata }) !== 'turn' ? 1 : 0;
  if ((missing > known || episode.behind) && status.trajectory_id)
    ({ steps, model_calls: calls } = await readRecord(status.trajectory_id));
  else if (missing > 0 && taken) steps = [...steps, toStep(state.step_count, taken.action, taken.reply)];
  return { ...episode, steps, calls, state, status, behind: undefined, unanswered: undefined };
}

/** An episode whose session is gone. Its record may hold steps whose replies never came. */
async function afterLoss(episode: Episode): Promise<Episode> {
  const lost = { ...episode, lost: true, behind: undefined };
  const { state, status } = episode;
  if (!status.trajectory_id) return lost;
  const record = await readRecord(status.trajectory_id).catch(() => undefined);
  if (!record || record.step_count <= state.step_count) return lost;
  const { steps, model_calls: calls, step_count, total_reward } = record;
  // After a step that was cut short, a fork can still go on.
  const end_reason = wasCutShort(record) ? null : (steps.at(-1)?.end_reason ?? null);
  return {
    ...lost,
    steps,
    calls,
    state: { ...state, step_count },
    status: { ...status, done: end_reason !== null, end_reason, total_reward },
    unanswered: undefined,
  };
}

/** Frees this tab's slot. It may be called as the page closes. */
export async function endSession(): Promise<void> {
  if (!holdsSlot) return;
  holdsSlot = false;
  // If this fails, the session is gone already or will be at its idle timeout.
  await request('DELETE', `sessions/${SESSION}`, { keepalive: true }).catch(() => {});
}

/** The reset that starts a trajectory's episode again. */
export function startOf({ seed, split, index, task, options }: Trajectory): ResetOptions {
  const choice = split !== null && index !== null ? { split, index } : task !== null && { task };
  return { seed, ...choice, ...options };
}

const readState = () => request<State>('GET', 'state', { session: SESSION });
const readRecord = (id: string) => request<Trajectory>('GET', `trajectories/${id}`);

function toStep(
  index: number,
  action: Fields | null,
  { observation: whole, reward, metadata }: StepResult,
): Step {
  const { metadata: _, ...observation } = whole;
  const end_reason = (metadata as Fields | undefined)?.end_reason as Step['end_reason'];
  return { index, action, observation, reward, metadata, end_reason };
}

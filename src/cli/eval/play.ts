import { finish, GenericEnvClient } from '../../client/index.js';
import { messageOf, StartupError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { ResetOptions, StepResult } from '../../protocol/wire.js';
import type { Trial } from './options.js';
import type { Target } from './target.js';
import { Transcript } from './transcript.js';

/** One episode, as its player has it. */
export interface Game {
  env: GenericEnvClient;
  /** Its task's, in the split. */
  index: number;
  transcript: Transcript;
  counts: Required<Pick<Trial, 'turns' | 'tool_calls' | 'malformed_calls'>> &
    Pick<Trial, 'cut_short' | 'out_of_context'>;
  signal: AbortSignal;
}

export interface Player {
  /** Plays on from the first observation, and tells whether the episode has ended. */
  converse(game: Game, first: StepResult): Promise<boolean>;
}

/** The longest that a server waits for a harness to start. */
const HARNESS_START_S = 120;

/** What a player gets wrong costs it reward; what breaks around it is an error. */
export async function play(
  player: Player,
  { connection, split, digests, turnS }: Target,
  { index, trial, reset }: { index: number; trial: number; reset: ResetOptions },
  signal: AbortSignal,
): Promise<Trial> {
  const env = new GenericEnvClient({
    ...connection,
    ...(turnS && { messageTimeoutS: HARNESS_START_S + turnS + (connection.messageTimeoutS ?? 0) }),
    mode: 'simulation',
  });
  const transcript = new Transcript(connection, env);
  const counts: Game['counts'] = { turns: 0, tool_calls: 0, malformed_calls: 0 };
  const line = (outcome: Partial<Trial>) => ({
    index,
    trial,
    ...outcome,
    task: digests[index],
    trajectory_id: env.trajectoryId,
    ...counts,
    not_recorded: transcript.failure,
  });
  try {
    const first = await env.reset({ ...reset, ...(split && { split, index }) });
    const isOver = await player.converse({ env, index, transcript, counts, signal }, first);
    // An episode that the player gave up is judged too, or it would escape a loss.
    if (!isOver) await env.step(finish());
    const { episode } = await env.state();
    if (typeof episode?.total_reward !== 'number') throw new Error(episode?.error);
    const timed_out = episode.end_reason === 'timeout' || undefined;
    return line({ reward: episode.total_reward, tool_errors: episode.tool_errors, timed_out });
  } catch (error) {
    // One that the user has interrupted is abandoned, and not broken.
    if (!signal.aborted) await transcript.fail(messageOf(error));
    if (error instanceof StartupError) throw error;
    return line({ error: messageOf(error) });
  } finally {
    await env.close();
  }
}

export function observationText({ observation }: StepResult): string {
  return toJson({ ...observation, metadata: undefined });
}

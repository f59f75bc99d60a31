import { randomUUID } from 'node:crypto';
import type { Caller } from '../../authoring/hooks.js';
import { invalidField, OpenEnvError } from '../../protocol/errors.js';
import { parseExact } from '../../protocol/json.js';
import { whole } from '../../protocol/text.js';
import type { Fields } from '../../protocol/wire.js';
import { cancelled } from '../calls/call.js';
import type { Observed, Snapshot } from '../instances/hosting.js';
import type { ServedEnvironment } from './served-environment.js';
import { Episode } from './episode.js';
import type { Pages, StepRecord, Trajectory } from './recording.js';
import type { Outcome } from './replies.js';
import {
  describeDifference,
  isRepeatable,
  lastRepeatable,
  lastWhole,
  loadForRerun,
  rerun,
  stepOf,
} from './rerun.js';
import type { ForkRequest, NewEpisodeRequest } from './reset-request.js';
import type { Request } from './request.js';

export interface Begun {
  episode: Episode;
  outcome: Outcome;
}

/** The state of a live episode after one of its steps. */
export interface LiveSnapshot {
  step: number;
  turns: number;
  snapshot: Snapshot;
  actor?: Caller;
}

export async function beginEpisode(
  served: ServedEnvironment,
  sessionId: string,
  reset: NewEpisodeRequest,
  request: Request,
): Promise<Begun> {
  const { start, episodeId, ignored, notes } = reset;
  const { transport, caller, actor, signal } = request;
  const startedAt = performance.now();
  const stepZero = () => {
    const durationMs = performance.now() - startedAt;
    return {
      index: 0,
      action: 'null',
      observation: '{}',
      reward: null,
      totalReward: 0,
      transport,
      durationMs,
    };
  };
  const failed = async (error: unknown) => {
    await recordFailure(served, reset, stepZero(), error);
    throw error;
  };
  return closingOnFailure(
    await Episode.create(served, sessionId, start, { id: episodeId, caller, actor, signal }).catch(failed),
    async (episode) => {
      const observed = await episode.reset(request).catch(failed);
      await episode.publish([[{ ...stepZero(), ...observed }]], request, notes);
      return firstOutcome(served, episode, observed, {
        ignored_options: ignored.length > 0 ? ignored : undefined,
      });
    },
  );
}

/** A reset that fails counts in its run. Where the server is only full, a retry would count too, unless it has `attempt_of`. */
async function recordFailure(
  { recorder }: ServedEnvironment,
  { start, episodeId = randomUUID(), notes }: NewEpisodeRequest,
  step: StepRecord,
  error: unknown,
): Promise<void> {
  if (notes.labels?.run === undefined || !(error instanceof OpenEnvError)) return;
  if (error.kind === 'capacity' && notes.attemptOf === undefined) return;
  await recorder
    ?.begin({ episodeId, start, ...notes })
    .append({ ...step, endReason: 'error', error: error.publicMessage })
    // The caller needs the reset's own failure more than the store's.
    .catch(() => undefined);
}

export async function forkEpisode(
  served: ServedEnvironment,
  sessionId: string,
  { from, step: wanted, episodeId, notes }: ForkRequest,
  request: Request,
  live?: LiveSnapshot,
): Promise<Begun> {
  const source = await loadForRerun(served, from);
  const chosen = live?.step ?? wanted;
  if (chosen !== undefined && chosen > source.stepCount)
    throw invalidField('reset', 'fork_step', `trajectory ${from} has steps 0 to ${source.stepCount}`);
  const last = await (chosen === undefined ? lastWhole(source) : stepOf(source, chosen));
  const { index } = last;
  if (!isRepeatable(last)) {
    throw invalidField(
      'reset',
      'fork_step',
      `step ${index} ended in ${last.endReason}, so its state is unknown; fork at step ${(await lastRepeatable(source)).index}`,
    );
  }
  const pages = await rereadable(source, index);
  const resumes =
    wanted === undefined ||
    index === source.stepCount ||
    (await stepOf(source, index + 1)).endReason === 'error';
  const parent = { id: from, step: index, takesOver: resumes ? source.stepCount : undefined };

  return closingOnFailure(
    await Episode.create(served, sessionId, source.start, {
      id: episodeId,
      actor: live?.actor,
      signal: request.signal,
      effects: source.resetEffects,
    }),
    async (episode) => {
      if (live) {
        await episode.hook('restore', (instance, call) => instance.restore(call, live.snapshot), request);
        episode.resumeAfter(last, live.turns);
      } else {
        const { difference } = await rerun(served, episode, pages(), request);
        if (request.signal?.aborted) throw cancelled();
        if (difference) {
          throw new OpenEnvError(
            'refused',
            `Trajectory ${from} can't be forked, since it does not repeat: ${describeDifference(difference)}.`,
          );
        }
      }
      await episode.publish(pages(), request, { parent, ...notes });
      const fork = { from, step: index, action: parseExact(last.action), reward: last.reward };
      return firstOutcome(served, episode, { ...last, observation: whole(last.observation) }, { fork });
    },
  );
}

/** A fork reads its steps to run them, and again to record them. Only where they are one page are they kept between. */
async function rereadable(source: Trajectory, last: number): Promise<() => Pages> {
  for await (const page of source.steps(0, last))
    return page.length > last ? () => [page] : () => source.steps(0, last);
  return () => [];
}

async function closingOnFailure(
  episode: Episode,
  prepare: (episode: Episode) => Promise<Outcome>,
): Promise<Begun> {
  try {
    return { episode, outcome: await prepare(episode) };
  } catch (error) {
    await episode.close();
    throw error;
  }
}

function firstOutcome(
  { definition }: ServedEnvironment,
  episode: Episode,
  { observation, metadata }: Observed,
  notes: Fields,
): Outcome {
  // The June release of Python's MCPToolClient keeps only the metadata of a reset.
  const repeated =
    definition.has.step || episode.stepCount > 0 ? undefined : (parseExact(observation) as Fields);
  const identity = definition.rules.hasEpisodes && {
    seed: episode.start.seed,
    trajectory_id: episode.recording?.id ?? null,
  };
  return {
    observation,
    metadata: { ...repeated, ...metadata, ...identity, ...notes },
    reward: null,
    done: episode.endReason !== undefined,
    isBare: episode.start.observation_metadata === false,
  };
}

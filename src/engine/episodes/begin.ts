import type { Caller } from '../../authoring/hooks.js';
import { invalidField, OpenEnvError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import type { Observed, Snapshot } from '../instances/hosting.js';
import type { ServedEnvironment } from '../registry/served-environment.js';
import { Episode } from './episode.js';
import type { StepRecord } from './recording.js';
import type { Outcome } from './replies.js';
import { describeDifference, isRepeatable, loadForRerun, rerun } from './rerun.js';
import type { ForkRequest, NewEpisodeRequest } from './reset-request.js';
import type { Request } from './runner.js';

export interface Begun {
  episode: Episode;
  outcome: Outcome;
}

/** The state of a live episode after one of its steps. */
export interface LiveSnapshot {
  step: number;
  snapshot: Snapshot;
  actor?: Caller;
}

export async function beginEpisode(
  served: ServedEnvironment,
  sessionId: string,
  { start, episodeId, ignored }: NewEpisodeRequest,
  { transport, caller, actor }: Request,
): Promise<Begun> {
  const startedAt = performance.now();
  return closingOnFailure(
    await Episode.create(served, sessionId, start, { id: episodeId, caller, actor }),
    async (episode) => {
      const observed = await episode.reset();
      const durationMs = performance.now() - startedAt;
      await episode.publish([
        { ...observed, index: 0, action: 'null', reward: null, totalReward: 0, transport, durationMs },
      ]);
      return firstOutcome(served, episode, observed, {
        ignored_options: ignored.length > 0 ? ignored : undefined,
      });
    },
  );
}

export async function forkEpisode(
  served: ServedEnvironment,
  sessionId: string,
  { from, step: wanted, episodeId }: ForkRequest,
  live?: LiveSnapshot,
): Promise<Begun> {
  const source = await loadForRerun(served, from);
  const index = live?.step ?? wanted ?? source.steps.findLastIndex(isRepeatable);
  const last: StepRecord | undefined = source.steps[index];
  if (!last)
    throw invalidField('reset', 'fork_step', `trajectory ${from} has steps 0 to ${source.steps.length - 1}`);
  if (!isRepeatable(last)) {
    throw invalidField(
      'reset',
      'fork_step',
      `step ${index} ended in ${last.endReason}, so its state is unknown; fork at step ${index - 1}`,
    );
  }
  const steps = source.steps.slice(0, index + 1);

  return closingOnFailure(
    await Episode.create(served, sessionId, source.start, { id: episodeId, actor: live?.actor }),
    async (episode) => {
      if (live) {
        await episode.hook('restore', (instance, call) => instance.restore(call, live.snapshot));
        episode.resumeAfter(last);
      } else {
        const { difference } = await rerun(served, episode, steps);
        if (difference) {
          throw new OpenEnvError(
            'refused',
            `Trajectory ${from} can't be forked, since it does not repeat: ${describeDifference(difference)}.`,
          );
        }
      }
      await episode.publish(steps, { id: from, step: index });
      const fork = { from, step: index, action: JSON.parse(last.action) as unknown, reward: last.reward };
      return firstOutcome(served, episode, last, { fork });
    },
  );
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
    definition.has.step || episode.stepCount > 0 ? undefined : (JSON.parse(observation) as Fields);
  const identity = definition.episodic && {
    seed: episode.start.seed,
    trajectory_id: episode.recording?.id ?? null,
  };
  return {
    observation,
    metadata: { ...repeated, ...metadata, ...identity, ...notes },
    reward: null,
    done: episode.endReason !== undefined,
  };
}

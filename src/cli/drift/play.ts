import type { Caller } from '../../authoring/hooks.js';
import { Episode } from '../../engine/episodes/episode.js';
import { INFRASTRUCTURE, Interruption } from '../../engine/calls/call.js';
import type { EpisodeStart } from '../../engine/instances/hosting.js';
import type { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import { messageOf, OpenEnvError, StartupError } from '../../protocol/errors.js';
import { parseExact } from '../../protocol/json.js';
import { whole } from '../../protocol/text.js';
import { REDACTED, type CallToolAction } from '../../protocol/wire.js';
import type { RecordedCall } from '../../trajectories/export/calls.js';
import { compare, type Result } from './compare.js';
import type { Findings } from './findings.js';
import { signInFailureIn } from './sign-in-failure.js';

const LOCAL = { caller: INFRASTRUCTURE, transport: 'local' } as const;
const CANCELLED = new Interruption('cancelled').message;

/** Plays one production trajectory's calls on a new instance, which is made only if there is one to play. */
export async function play(
  served: ServedEnvironment,
  start: EpisodeStart,
  id: string,
  calls: AsyncIterable<RecordedCall>,
  findings: Findings,
): Promise<void> {
  let episode: Episode | undefined;
  let hasSkipped: true | undefined;
  let signInFailure: string | undefined;
  try {
    for await (const { action, caller, step } of calls) {
      const real = parseExact(whole(step.observation)) as Result;
      const place = { trajectory_id: id, step: step.index, after_skipped: hasSkipped };
      // An agent can make up any number of names.
      const isMadeUp =
        real.error?.error_type === 'tool_not_found' && !served.definition.tools.has(action.tool_name);
      const tool = isMadeUp ? '(unknown)' : action.tool_name;
      const hasNoOutcome = real.error ? real.error.message === CANCELLED : !real.result;
      if (hasNoOutcome || step.action.includes(REDACTED) || episode?.endReason || signInFailure) {
        findings.add(tool, place);
        hasSkipped = true;
        continue;
      }
      const actor = actorOf(caller);
      try {
        episode ??= await begin(served, start, id, actor);
        episode.actor = actor;
        findings.add(tool, place, compare(real, await call(episode, action)));
      } catch (error) {
        signInFailure = signInFailureIn(error);
        if (!signInFailure) throw error;
        findings.add(tool, place);
        findings.addFailedSignIn(signInFailure, id);
      }
    }
  } finally {
    await episode?.close();
  }
}

/** A token always has its subject, whichever claims were kept. */
function actorOf(caller: Caller = INFRASTRUCTURE): Caller {
  return caller.kind === 'oauth' ? { ...caller, claims: { sub: caller.id, ...caller.claims } } : caller;
}

async function begin(
  served: ServedEnvironment,
  start: EpisodeStart,
  id: string,
  actor: Caller,
): Promise<Episode> {
  const episode = await Episode.create(served, id, start, { actor });
  try {
    await episode.reset(LOCAL);
    return episode;
  } catch (error) {
    await episode.close();
    throw new StartupError(`The reset for trajectory ${id} failed: ${messageOf(error)}`);
  }
}

/** Throws where the caller could not sign in, since the tool has then not run. */
async function call(episode: Episode, action: CallToolAction): Promise<Result> {
  try {
    const { observation } = await episode.step(action, LOCAL, { unscored: true });
    return parseExact(whole(observation)) as Result;
  } catch (error) {
    if (!(error instanceof OpenEnvError) || signInFailureIn(error)) throw error;
    return { result: null, error: { error_type: 'execution_error', message: error.message } };
  }
}

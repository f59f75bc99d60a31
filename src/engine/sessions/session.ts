import type { Awaitable, Caller } from '../../authoring/hooks.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { joinObjects, toJson } from '../../protocol/json.js';
import type { EpisodeState, SessionKind } from '../../protocol/wire.js';
import { refusalOf } from '../episodes/action-result.js';
import { parseAction, type StepAction } from '../episodes/actions.js';
import { beginEpisode, forkEpisode, type Begun, type LiveSnapshot } from '../episodes/begin.js';
import type { Episode } from '../episodes/episode.js';
import type { Outcome } from '../episodes/replies.js';
import { isRepeatable } from '../episodes/rerun.js';
import { defaultReset, parseReset } from '../episodes/reset-request.js';
import type { Request } from '../episodes/request.js';
import { cancelled, type Call } from '../calls/call.js';
import type { Instance } from '../instances/hosting.js';
import type { ServedEnvironment } from '../episodes/served-environment.js';
import type { Directory, GrantTo } from './directory.js';
import { Queue } from './queue.js';

export type Grant = GrantTo<Session>;

export interface SessionRequest extends Request {
  /** An `/mcp` session that nobody reset starts with a default reset. */
  startsItself?: boolean;
  /** The episode token that the request came with. */
  grant?: Grant;
}

/** Takes one kind of action that makes steps of its own, by way of an `OpenAction`. */
export interface ActionHandler {
  handles(action: StepAction): boolean;
  /** It runs in the session's queue. */
  take(action: StepAction, request: SessionRequest, episode: Episode, session: Session): Promise<Outcome>;
}

export const NO_EPISODE = toJson({ episode_id: null, step_count: 0, episode: null } satisfies EpisodeState);

/** A caller's hold on one episode after another. All work on it passes through one queue. */
export class Session {
  readonly id: string;
  readonly openedAt = Date.now();
  episode?: Episode;
  /** Set while a socket holds the session, which keeps it from expiring. */
  socket?: { onSessionClosed(): void };
  /** The session is to close when its attached socket does. */
  closeOnDetach = false;
  /** Cleared by any work, and set by the pool's sweep. */
  idleSince?: number;
  private readonly queue = new Queue(() => (this.idleSince = undefined));
  /** Aborts the reset or fork in flight, which has no episode yet to cancel. */
  private beginning?: AbortController;
  private closing?: Promise<void>;
  private closeListeners?: (() => void)[];

  constructor(
    private readonly served: ServedEnvironment,
    private readonly directory: Directory<Session>,
    private readonly handlers: readonly ActionHandler[],
    readonly kind: SessionKind,
    readonly owner: Caller,
    readonly name?: string,
  ) {
    this.id = directory.newId();
  }

  get working(): boolean {
    return this.queue.busy;
  }

  get closed(): boolean {
    return this.closing !== undefined;
  }

  onClose(listener: () => void): void {
    (this.closeListeners ??= []).push(listener);
  }

  async reset(input: unknown, request: Request): Promise<Outcome> {
    const { served } = this;
    const reset = await parseReset(input, served.definition).catch((error: unknown) => {
      throw refusalOf(served, error, { session_id: this.id }) ?? error;
    });
    if (!('from' in reset)) {
      return this.run(async () => {
        await this.endEpisode();
        return this.adopt(await this.begin(request, (own) => beginEpisode(served, this.id, reset, own)));
      });
    }
    // Outside this session's queue, or two sessions that fork each other would wait for ever.
    const live = await this.directory.sessionOf(reset.from)?.snapshot(reset.from, reset.step);
    return this.run(async () => {
      const fork = await this.begin(request, (own) => forkEpisode(served, this.id, reset, own, live), true);
      await this.endEpisode();
      return this.adopt(fork);
    });
  }

  /** Takes an action as a trainer sends it. */
  act(input: unknown, request: SessionRequest): Awaitable<Outcome> {
    const { definition } = this.served;
    const action = parseAction(input, definition);
    if (action.type === 'call_tool' && this.served.observers.areOn)
      return this.step(action, request).catch((error: unknown) =>
        this.served.observers.refused(action.tool_name, request, error),
      );
    if (action.type !== 'list_tools') return this.step(action, request);
    this.idleSince = undefined;
    const tools = [...definition.tools.values()].map(({ name, description, input }) => ({
      name,
      description,
      input_schema: input.jsonSchema,
    }));
    const { endReason, start } = this.episode ?? {};
    const isBare = start?.observation_metadata === false;
    return { observation: toJson({ tools }), reward: null, done: endReason !== undefined, isBare };
  }

  step(action: StepAction, request: SessionRequest): Promise<Outcome> {
    const handler = this.handlers.find((each) => each.handles(action));
    const inner = this.innerCallsFor(request);
    return this.inEpisode(request, (episode) => {
      const step = () =>
        handler ? handler.take(action, request, episode, this) : episode.step(action, request);
      return inner && action.type === 'call_tool' ? inner.watch(action, step) : step();
    });
  }

  /** Ends the episode in an error, for a trainer whose own part has failed, such as its model. */
  fail(episode: Episode, failure: string, request: Request): Promise<void> {
    return this.run(async () => {
      if (episode !== this.episode) throw noEpisode();
      episode.requireLive();
      // The step rejects with the very failure that was asked for.
      await episode.step({ type: 'finish' }, request, { failure }).catch(() => undefined);
    });
  }

  /** Reads a resource or a prompt, which is not a step. */
  read<T>(
    name: string,
    read: (instance: Instance, call: Call) => Awaitable<T>,
    request: SessionRequest,
  ): Promise<T> {
    return this.inEpisode(request, (episode) => episode.hook(name, read, request));
  }

  /** Moves the clock for the next step, which then moves it no further. */
  tickAhead(request: SessionRequest): Promise<void> {
    return this.inEpisode(request, (episode) => episode.tick({}));
  }

  /** The state, as JSON text. */
  state(): Promise<string> {
    return this.run(async () => {
      const { episode } = this;
      if (!episode) return NO_EPISODE;
      const own = await episode
        .hook('state', (instance, call) => instance.state(call))
        .catch((error: unknown) => {
          // The outcome of a broken episode must stay readable.
          if (episode.failure) return '{}';
          throw error;
        });
      const state: EpisodeState = {
        episode_id: episode.id,
        step_count: episode.stepCount,
        episode: {
          seed: episode.start.seed,
          done: episode.endReason !== undefined,
          end_reason: episode.endReason ?? null,
          total_reward: episode.failure ? null : episode.totalReward,
          trajectory_id: episode.recording?.id ?? null,
          agent_token: this.tokenOf(episode),
          tool_errors: episode.toolErrors,
          error: episode.failure?.message,
        },
      };
      return joinObjects(toJson(state), own);
    });
  }

  /** Cancels the work in flight and closes the instance. Listeners run first, so the slot is free at once. */
  close(): Promise<void> {
    if (this.closing) return this.closing;
    this.episode?.cancel();
    this.beginning?.abort();
    this.closing = this.queue.run(() => this.endEpisode());
    for (const listener of this.closeListeners ?? []) listener();
    this.socket?.onSessionClosed();
    return this.closing;
  }

  /** Runs `job` when all earlier work is done. */
  run<T>(job: () => Promise<T>): Promise<T> {
    return this.queue.run(() => {
      if (this.closing) throw new OpenEnvError('unknown_session', 'The session is closed.');
      return job();
    });
  }

  /** Runs `job` on the episode when all earlier work is done, and starts an episode where the session may do so itself. */
  inEpisode<T>(request: SessionRequest, job: (episode: Episode) => Promise<T>): Promise<T> {
    return (this.innerCallsFor(request) ?? this).run(() => {
      // Either may have happened while the request waited in the queue.
      if (request.signal?.aborted) throw cancelled();
      if (request.grant?.revoked.signal.aborted)
        throw new OpenEnvError('unauthorized', 'The episode token is no longer valid.');
      const { episode } = this;
      // What is attached to an instance, such as an agent, would be lost with it.
      const isReplaced =
        episode?.endReason &&
        this.served.definition.rules.replacesBrokenInstance &&
        !episode.attachments?.size;
      if (episode && !isReplaced) return job(episode);
      return this.startByDefault(request).then(() => this.inEpisodeNow(request, job));
    });
  }

  tokenOf(episode: Episode): string {
    return this.directory.tokenOf(this, episode);
  }

  private innerCallsFor({ grant }: SessionRequest): Episode['innerCalls'] {
    return grant && this.episode?.innerCalls;
  }

  private inEpisodeNow<T>(request: SessionRequest, job: (episode: Episode) => Promise<T>): Promise<T> {
    if (this.closing || request.signal?.aborted) throw cancelled();
    return job(this.episode as Episode);
  }

  private async startByDefault(request: SessionRequest): Promise<void> {
    const { served } = this;
    if (served.definition.has.reset && !request.startsItself) throw noEpisode();
    await this.endEpisode();
    const reset = await defaultReset(served.definition);
    this.adopt(await this.begin(request, (own) => beginEpisode(served, this.id, reset, own)));
  }

  private async snapshot(trajectoryId: string, step?: number): Promise<LiveSnapshot | undefined> {
    if (!this.served.definition.has.snapshot) return undefined;
    return this.queue.run(async () => {
      const { episode } = this;
      if (episode?.recording?.id !== trajectoryId || !isRepeatable(episode)) return undefined;
      if (step !== undefined && step !== episode.stepCount) return undefined;
      try {
        const snapshot = await episode.hook('snapshot', (instance, call) => instance.snapshot(call));
        return snapshot && { step: episode.stepCount, turns: episode.turns, actor: episode.actor, snapshot };
      } catch (error) {
        // Its worker is gone, but its record is not.
        if (episode.failure) return undefined;
        throw error;
      }
    });
  }

  private async begin(
    request: Request,
    start: (request: Request) => Promise<Begun>,
    isFork = false,
  ): Promise<Begun> {
    const { definition, scopes } = this.served;
    // With no hook, resource or steps to wait for, a signal would cost more than the whole start.
    if (!definition.has.reset && !scopes.worlds.haveState && !isFork) return start(request);
    const controller = (this.beginning = new AbortController());
    const abort = () => controller.abort();
    if (this.closing || request.signal?.aborted) abort();
    request.signal?.addEventListener('abort', abort);
    try {
      return await start({ ...request, signal: controller.signal });
    } finally {
      request.signal?.removeEventListener('abort', abort);
      this.beginning = undefined;
    }
  }

  private adopt({ episode, outcome }: Begun): Outcome {
    this.episode = episode;
    this.directory.enter(this, episode);
    return outcome;
  }

  private async endEpisode(): Promise<void> {
    const { episode } = this;
    if (!episode) return;
    this.episode = undefined;
    this.directory.leave(episode);
    await episode.close();
  }
}

export function noEpisode(): OpenEnvError {
  return new OpenEnvError(
    'out_of_turn',
    'This session has no episode: send a reset first. An episode does not outlive its connection or an idle timeout.',
  );
}

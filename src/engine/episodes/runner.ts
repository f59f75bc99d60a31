import { isThenable, type Awaitable, type Caller } from '../../authoring/hooks.js';
import type { Fields } from '../../protocol/wire.js';
import type { EffectLog } from '../../world/effects/effect-log.js';
import { MAX_TIMER_MS } from '../../world/timers.js';
import { Call, Interruption } from '../calls/call.js';
import {
  InstanceLost,
  type Instance,
  type Judgement,
  type Observed,
  type StepToScore,
  type StoredChanges,
} from '../instances/hosting.js';
import type { ServedEnvironment } from './served-environment.js';
import { toolNotFound, toolRefused, toolSucceeded, toolThrew, type ActionResult } from './action-result.js';
import { scopeRefusal, type StepAction } from './actions.js';
import type { Request } from './request.js';

/** Calls one instance, within deadlines, and lets the call in flight be cancelled. */
export class Runner {
  /** Several, where an open action makes steps of its own. */
  private readonly running = new Set<Call>();
  private lastTypedObservation = '{}';
  private isCancelled = false;

  constructor(
    private readonly served: ServedEnvironment,
    readonly instance: Instance,
    private readonly episode: { actor?: Caller; logContext(request?: Request): Fields },
  ) {}

  cancel(): void {
    this.isCancelled = true;
    for (const call of this.running) call.abort(new Interruption('cancelled'));
  }

  /** Its handlers are the environment's code, and no caller's doing, so no caller can cancel them. */
  tick(effectLog: EffectLog): Awaitable<void> {
    const call = new Call(this.episode.actor, undefined, effectLog, this.episode);
    return call.within(this.served.settings.stepTimeoutS, this.instance.tick(call));
  }

  act(action: StepAction, request: Request, effectLog: EffectLog): Awaitable<ActionResult> {
    const { definition, settings } = this.served;
    if (action.type === 'message') throw new Error('nothing here answers a message');
    // A class with no tools has a `score` that expects an observation of its own type.
    if (action.type === 'finish')
      return { observation: definition.tools.size > 0 ? '{}' : this.lastTypedObservation };
    if (action.type === 'typed') {
      return settle(
        () =>
          this.start(
            request.timeoutS ?? settings.stepTimeoutS,
            (call) => this.instance.step(call, action.fields),
            request,
            effectLog,
          ),
        (observed) => this.remember(observed),
        (error) => {
          if (!(error instanceof Interruption)) throw error;
          // A typed client needs an observation of its own type, so the last one is repeated.
          return { observation: this.lastTypedObservation, interrupted: error.reason };
        },
      );
    }
    const name = action.tool_name;
    const tool = definition.tools.get(name);
    if (!tool) return toolNotFound(name);
    const refusal = this.episode.actor && scopeRefusal(definition, name, this.episode.actor);
    if (refusal) return toolRefused(name, refusal.message);
    const timeoutS = request.timeoutS ?? tool.timeoutS ?? settings.stepTimeoutS;
    return settle(
      () =>
        this.start(
          timeoutS,
          (call) => this.instance.callTool(call, name, action.arguments),
          request,
          effectLog,
        ),
      (result) => toolSucceeded(name, result),
      (error) => toolThrew(this.served, name, error, this.episode.logContext(request)),
    );
  }

  /** No caller can cancel this: a step that was taken gets judged. */
  score(step: StepToScore, effectLog: EffectLog): Awaitable<Judgement> {
    const call = new Call(undefined, undefined, effectLog);
    return call.within(this.served.settings.stepTimeoutS, this.instance.score(call, step));
  }

  guarded<T>(
    timeoutS: number,
    run: (call: Call) => Awaitable<T>,
    request?: Request,
    effectLog?: EffectLog,
  ): Awaitable<T> {
    const call = new Call(this.episode.actor ?? request?.caller, request?.reporter, effectLog, this.episode);
    const work = call.within(timeoutS, run(call), request?.signal);
    if (!isThenable(work)) return work;
    this.running.add(call);
    return Promise.resolve(work).finally(() => this.running.delete(call));
  }

  /** A cancellation that came while the clock moved found no call to abort, so it stops the action here. */
  private start<T>(
    timeoutS: number,
    run: (call: Call) => Awaitable<T>,
    request: Request,
    effectLog: EffectLog,
  ): Awaitable<T> {
    if (this.isCancelled || request.signal?.aborted) throw new Interruption('cancelled');
    return this.guarded(timeoutS, run, request, effectLog);
  }

  /** What to store of the episode's resources at its end. A failure here changes no reward, unless the instance is lost. */
  async changes(): Promise<StoredChanges | undefined> {
    const call = new Call();
    try {
      return await call.within(this.served.settings.stepTimeoutS, this.instance.changes(call));
    } catch (error) {
      if (error instanceof InstanceLost) throw error;
      return void this.served.log.hide(error, 'changes', this.episode.logContext());
    }
  }

  async close(): Promise<void> {
    const { settings, scopes, log } = this.served;
    // The instance gives each of these its own deadline. This one is for a worker that is stuck.
    const closers = 1 + scopes.worlds.resources.length;
    const call = new Call();
    try {
      await call.within(
        Math.min(settings.stepTimeoutS * closers + 1, MAX_TIMER_MS / 1000),
        this.instance.close(call),
      );
    } catch (error) {
      if (!(error instanceof InstanceLost)) log.hide(error, 'close', this.episode.logContext());
    }
  }

  remember<T extends Observed>(observed: T): T {
    if (this.served.definition.has.step) this.lastTypedObservation = observed.observation;
    return observed;
  }
}

/** `then(ok, failed)` that stays synchronous where `run` does. */
function settle<T>(
  run: () => Awaitable<T>,
  ok: (value: T) => ActionResult,
  failed: (error: unknown) => ActionResult,
): Awaitable<ActionResult> {
  let value: Awaitable<T>;
  try {
    value = run();
  } catch (error) {
    return failed(error);
  }
  return isThenable(value) ? Promise.resolve(value).then(ok, failed) : ok(value);
}

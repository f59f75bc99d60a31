import {
  andThen,
  type Awaitable,
  type Caller,
  type Hooks,
  type ResetContext,
} from '../../authoring/hooks.js';
import { SeededRng } from '../../authoring/rng.js';
import { withoutExcluded } from '../../authoring/schemas/exclude.js';
import { Settings } from '../../config/settings.js';
import { toJson, valueToJson } from '../../protocol/json.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { BoxAddress } from '../../world/sandbox/box.js';
import { LazyBox } from '../../world/sandbox/plan.js';
import { MAX_PART_WAIT_MS } from '../../world/world.js';
import type { Definition } from '../definition/definition.js';
import type { Callable, Invoke } from '../definition/members.js';
import type { Scope, Scopes } from '../scopes/scopes.js';
import type { CompiledTool } from '../definition/tools.js';
import { callerOf } from '../calls/actor.js';
import type { Call } from '../calls/call.js';
import { effectOf, readContext, scoredStep, toolContext } from './contexts.js';
import { framed } from './framed.js';
import { encodeResult, judge, observe } from './hook-results.js';
import {
  Host,
  type EpisodeStart,
  type Instance,
  type Judgement,
  type Observed,
  type Reset,
  type Snapshot,
  type StepToScore,
} from './hosting.js';
import { asRefusal } from '../pipeline/http-exceptions.js';
import { invoke } from '../pipeline/invoke.js';
import { ResultLimit } from './result-limit.js';
import type { ToolValue } from './tool-value.js';
import { validate } from '../calls/validate.js';

/** Hosts instances in the calling thread. */
export class LocalHost extends Host {
  constructor(
    private readonly definition: Definition,
    private readonly scopes: Scopes,
    private readonly settings: Settings,
  ) {
    super();
  }

  create(call: Call, start: EpisodeStart): Awaitable<Instance> {
    const { stepTimeoutS, maxResultBytes } = this.settings;
    const waitMs = Math.min(MAX_PART_WAIT_MS, stepTimeoutS * 0.8 * 1000);
    return andThen(this.scopes.open(call.caller, start.seed, waitMs), (scope) => {
      // Its caller has given up, and so will never close it.
      if (call.interruption) void scope.world.end();
      const instance = new LocalInstance(
        this.definition,
        this.scopes,
        scope,
        start,
        new ResultLimit(maxResultBytes),
      );
      return scope.isFramed ? framed(instance, scope.world) : instance;
    });
  }

  stop(): void {}
}

class LocalInstance implements Instance {
  private readonly target: Hooks;
  private readonly rng: SeededRng;
  private lastAction: unknown;

  constructor(
    private readonly definition: Definition,
    private readonly scopes: Scopes,
    private readonly scope: Scope,
    private readonly start: EpisodeStart,
    private readonly limit: ResultLimit,
  ) {
    this.rng = new SeededRng(start.seed);
    this.target = scope.target;
  }

  async reset(call: Call): Promise<Reset> {
    const { value, actor } = await this.begin(call, (context) => this.target.reset?.(context));
    return { ...this.observe('reset', value ?? {}), actor };
  }

  async tick(): Promise<void> {
    await this.scope.world.time?.advance(this.scopes.worlds.clock?.stepS ?? 0);
  }

  callTool(call: Call, name: string, args: Fields): Awaitable<ToolValue> {
    const tool = this.definition.tools.get(name) as CompiledTool;
    return andThen(invoke(this.scope, call, tool, args, toolContext(call, this.rng)), (value) =>
      andThen(encodeResult(tool, this.limit.early(value)), (result) =>
        this.limit.check(result, result.data, result.blocks),
      ),
    );
  }

  step(call: Call, action: Fields): Awaitable<Observed> {
    const { step } = this.definition;
    const keeping: Callable = {
      ...step,
      call: (input, ...rest) => step.call((this.lastAction = input), ...rest),
    };
    return andThen(invoke(this.scope, call, keeping, action, toolContext(call, this.rng)), (value) =>
      this.observe('step', value),
    );
  }

  score(call: Call, step: StepToScore): Awaitable<Judgement> {
    const context = scoredStep(call, step, step.action ?? this.lastAction);
    return andThen(this.target.score?.(context), judge);
  }

  state(): Awaitable<string> {
    return andThen(this.target.state?.(), (state = {}) => {
      if (!isFields(state)) throw new TypeError('state must return an object');
      return valueToJson({
        ...withoutExcluded(state),
        episode_id: undefined,
        step_count: undefined,
        episode: undefined,
      });
    });
  }

  readResource(call: Call, uri: string) {
    return andThen(this.definition.resources.read(uri, this.reader(call)), (read) =>
      this.limit.check(read, 'text' in read ? read.text : read.blob),
    );
  }

  async getPrompt(call: Call, name: string, args: Fields) {
    const prompt = await this.definition.prompts.get(name, args, this.reader(call));
    return this.limit.check(prompt, toJson(prompt));
  }

  async snapshot(): Promise<Snapshot | undefined> {
    if (this.scopes.hasOwnWorld) return undefined;
    return { saved: structuredClone(await this.target.snapshot?.()), rng: this.rng.save() };
  }

  async restore(call: Call, { saved, rng }: Snapshot): Promise<void> {
    await this.begin(call, (context) => this.target.restore?.(saved, context));
    this.rng.load(rng);
  }

  async sandbox(): Promise<BoxAddress> {
    return (await (this.scope.world.sandbox as LazyBox).box()).address;
  }

  async changes(): Promise<string> {
    const parts = await Promise.all(this.scope.world.parts.values());
    return toJson((await Promise.all(parts.map((part) => part.changes()))).flat());
  }

  async close(call: Call): Promise<void> {
    const { world, isFramed } = this.scope;
    if (!isFramed) return this.release();
    // Also where the class's own `close` never returns.
    call.signal.addEventListener('abort', () => void world.end());
    await this.release().finally(() => world.end());
  }

  private async release(): Promise<void> {
    try {
      await this.target.close?.();
    } finally {
      await Promise.all(
        this.definition.toolProviders.map(async (provider) => provider.release?.(this.target)),
      );
      await this.scope.callFakes();
    }
  }

  /** The hook has run by now, so an observation that is too large can't be a mere refusal. */
  private observe(hook: string, value: unknown): Observed {
    const observed = observe(hook, value);
    if (this.limit.isPassedBy(observed.observation)) throw new Error(this.limit.message);
    return observed;
  }

  private reader(call: Call): Invoke {
    return (member, argument) => invoke(this.scope, call, member, argument, readContext(call));
  }

  /** Runs `reset` or `restore`, and tells whom it chose to act as. */
  private async begin(call: Call, hook: (context: ResetContext<unknown, unknown>) => unknown) {
    const { tasks, schemas } = this.definition;
    const { seed, task, options } = this.start;
    let actor: Caller | undefined;
    let isOver = false;
    const context: ResetContext<unknown, unknown> = {
      rng: this.rng,
      seed,
      effect: effectOf(call, 'act'),
      task: await tasks?.valueOf(task),
      // A copy, since the options as they were sent are still to be recorded.
      options: schemas.resetOptions
        ? await validate(schemas.resetOptions, structuredClone(options), 'reset options')
        : {},
      get signal() {
        return call.signal;
      },
      actAs: (given) => {
        if (isOver) throw new Error('actAs works only while reset runs');
        this.scope.enter((actor = callerOf(given)));
      },
    };
    try {
      const value = await hook(context);
      return { value, actor };
    } catch (error) {
      throw asRefusal(error);
    } finally {
      isOver = true;
    }
  }
}

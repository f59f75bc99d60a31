import {
  andThen,
  type Awaitable,
  type Caller,
  type Hooks,
  type ResetContext,
} from '../../authoring/hooks.js';
import { SeededRng } from '../../authoring/rng.js';
import { toJson, valueToJson } from '../../protocol/json.js';
import { type Fields } from '../../protocol/wire.js';
import { ambientEffects } from '../../world/effects/effect.js';
import type { Phase } from '../../world/phase.js';
import { frames, type World } from '../../world/world.js';
import type { Definition } from '../definition/definition.js';
import type { Callable, Invoke } from '../definition/members.js';
import type { Scope } from '../scopes/scopes.js';
import type { Worlds } from '../scopes/worlds.js';
import type { CompiledTool } from '../definition/tools.js';
import { callerOf } from '../calls/actor.js';
import type { Call } from '../calls/call.js';
import { effectOf, readContext, scoredStep, toolContext } from './contexts.js';
import { inFrame } from './framed.js';
import { encodeResult, judge, observe, stateToJson, toStoredChanges } from './hook-results.js';
import {
  InstanceLost,
  type EpisodeStart,
  type Instance,
  type Judgement,
  type Observed,
  type Reset,
  type Snapshot,
  type StepToScore,
  type StoredChanges,
} from './hosting.js';
import { asRefusal } from '../pipeline/http-exceptions.js';
import { invoke } from '../pipeline/invoke.js';
import { ResultLimit } from './result-limit.js';
import type { ToolValue } from './tool-value.js';
import { validate } from '../calls/validate.js';

/** An instance in the calling thread. */
export class LocalInstance implements Instance {
  private readonly target: Hooks;
  private readonly world: World;
  private readonly rng: SeededRng;
  private lastAction: unknown;
  private actor?: Caller;

  constructor(
    private readonly definition: Definition,
    private readonly worlds: Worlds,
    private readonly scope: Scope,
    private readonly start: EpisodeStart,
    private readonly limit: ResultLimit,
  ) {
    const { target, world } = scope;
    this.target = target;
    this.world = world;
    this.rng = new SeededRng(start.seed);
    if (target.close) world.atEnd(target.constructor.name, () => target.close?.());
  }

  reset(call: Call): Awaitable<Reset> {
    return this.run(call, 'act', async () => {
      const { value, actor } = await this.begin(call, (context) => this.target.reset?.(context));
      const observed = this.observe('reset', value ?? {});
      if (this.world.values.size > 0)
        await frames.run({ world: this.world, phase: 'read' }, () => this.world.baseline());
      return { ...observed, actor };
    });
  }

  tick(call: Call, seconds = this.worlds.clock?.stepS ?? 0): Awaitable<void> {
    return this.runInStep(call, 'tick', () => this.world.time?.advance(seconds));
  }

  skipKeys(call: Call): Awaitable<void> {
    return this.run(call, 'read', () => this.world.skipKeys());
  }

  now(): number {
    return this.world.time?.nowMs ?? Date.now();
  }

  waitingFor(): string | undefined {
    return this.world.waitingFor;
  }

  authorize(call: Call, name: string, args: Fields): Awaitable<ToolValue | undefined> {
    const tool = this.definition.tools.get(name) as CompiledTool;
    let isAllowed = false;
    const enhanced = tool.enhanced && { ...tool.enhanced, interceptors: [], pipes: [] };
    const guards: Callable = { subject: tool.subject, enhanced, call: () => (isAllowed = true) };
    return this.run(call, 'read', () =>
      andThen(this.reader(call)(guards, args), (value) => (isAllowed ? undefined : this.encode(tool, value))),
    );
  }

  callTool(call: Call, name: string, args: Fields): Awaitable<ToolValue> {
    const tool = this.definition.tools.get(name) as CompiledTool;
    return this.runInStep(call, 'act', () =>
      andThen(invoke(this.scope, call, tool, args, toolContext(call, this.rng)), (value) =>
        this.encode(tool, value),
      ),
    );
  }

  step(call: Call, action: Fields): Awaitable<Observed> {
    const { step } = this.definition;
    const keeping: Callable = {
      ...step,
      call: (input, ...rest) => step.call((this.lastAction = input), ...rest),
    };
    return this.runInStep(call, 'act', () =>
      andThen(invoke(this.scope, call, keeping, action, toolContext(call, this.rng)), (value) =>
        this.observe('step', value),
      ),
    );
  }

  score(call: Call, step: StepToScore): Awaitable<Judgement> {
    // An agent's client cancels a call at a deadline of its own.
    const cause = (step.endReason === 'timeout' || step.endReason === 'cancelled') && this.world.waitingFor;
    if (cause) throw new InstanceLost(`The step passed its deadline while it waited for ${cause}.`);
    const context = scoredStep(call, step, step.action ?? this.lastAction, this.world);
    return this.runInStep(call, 'score', () => andThen(this.target.score?.(context), judge));
  }

  state(call: Call): Awaitable<string> {
    return this.run(call, 'read', () => andThen(this.target.state?.(), stateToJson));
  }

  readResource(call: Call, uri: string) {
    return this.run(call, 'read', () =>
      andThen(this.definition.resources.read(uri, this.reader(call)), (read) =>
        this.limit.check(read, 'text' in read ? read.text : read.blob),
      ),
    );
  }

  getPrompt(call: Call, name: string, args: Fields) {
    return this.run(call, 'read', async () => {
      const prompt = await this.definition.prompts.get(name, args, this.reader(call));
      return this.limit.check(prompt, toJson(prompt));
    });
  }

  snapshot(call: Call): Awaitable<Snapshot | undefined> {
    if (this.worlds.haveState) return undefined;
    return this.run(call, 'read', async () => ({
      saved: structuredClone(await this.target.snapshot?.()),
      rng: this.rng.save(),
    }));
  }

  restore(call: Call, { saved, rng }: Snapshot): Awaitable<void> {
    return this.run(call, 'act', async () => {
      await this.begin(call, (context) => this.target.restore?.(saved, context));
      this.rng.load(rng);
    });
  }

  addressOf(call: Call, name: string): Awaitable<unknown> {
    return this.run(call, 'read', () => this.world.addressOf(name));
  }

  changes(call: Call): Awaitable<StoredChanges | undefined> {
    return this.run(call, 'read', async () =>
      this.worlds.reportChanges ? toStoredChanges(await this.world.changes()) : undefined,
    );
  }

  allChanges(call: Call): Awaitable<string> {
    return this.run(call, 'read', async () => valueToJson(await this.world.changes('open')));
  }

  close(): Promise<void> {
    return this.world.end();
  }

  /** Async context slows every promise of the process, so a call gets a frame only where something may look for one. */
  private run<T>(call: Call, phase: Phase, job: () => Awaitable<T>): Awaitable<T> {
    const { effectLog } = call;
    const needsFrame =
      this.worlds.needFrames || ambientEffects.areExpected || effectLog?.recorded !== undefined;
    if (!needsFrame) return job();
    const caller = call.caller.kind === 'infrastructure' ? (this.actor ?? call.caller) : call.caller;
    return inFrame({ world: this.world, phase, effectLog, caller, call }, job);
  }

  /** As `run`, for the calls that make up a step, against which a refused connection counts. */
  private runInStep<T>(call: Call, phase: Phase, job: () => Awaitable<T>): Awaitable<T> {
    if (!this.worlds.connections || !call.effectLog) return this.run(call, phase, job);
    return this.world.toolErrors.during(call.effectLog, () => this.run(call, phase, job));
  }

  private encode(tool: CompiledTool, value: unknown): Awaitable<ToolValue> {
    return andThen(encodeResult(tool, this.limit.early(value)), (result) =>
      this.limit.check(result, result.data, result.blocks),
    );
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
    const frame = frames.getStore();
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
        this.scope.enter((this.actor = callerOf(given)));
        if (frame) frame.caller = this.actor;
      },
    };
    try {
      const value = await hook(context);
      return { value, actor: this.actor };
    } catch (error) {
      throw asRefusal(error);
    } finally {
      isOver = true;
    }
  }
}

import { andThen, type Awaitable, type Hooks, type ResetContext, type Score } from '../../authoring/hooks.js';
import { SeededRng } from '../../authoring/rng.js';
import type { Checked, Validator } from '../../authoring/schemas/schema.js';
import { ToolContent } from '../../authoring/tool-content.js';
import { describeIssues, invalid } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import type { Definition } from '../registry/definition.js';
import { wrapsOutput, type CompiledTool } from '../registry/tools.js';
import type { Call } from './call.js';
import { CallContext, ReadingContext, ScoringContext } from './contexts.js';
import {
  Host,
  type EpisodeStart,
  type Instance,
  type Judgement,
  type Observed,
  type Snapshot,
  type StepToScore,
} from './hosting.js';
import { toToolValue, type ToolValue } from './tool-value.js';

/** Hosts instances in the calling thread. */
export class LocalHost extends Host {
  constructor(private readonly definition: Definition) {
    super();
  }

  create(_call: Call, start: EpisodeStart): Instance {
    return new LocalInstance(this.definition, start);
  }

  stop(): void {}
}

/** A schema's own exception, as from a careless refinement, happened before the author's code could change anything. */
export class ValidatorFailed extends Error {}

class LocalInstance implements Instance {
  private readonly target: Hooks;
  private readonly rng: SeededRng;
  private lastAction: unknown;

  constructor(
    private readonly definition: Definition,
    private readonly start: EpisodeStart,
  ) {
    this.rng = new SeededRng(start.seed);
    this.target = definition.instantiate();
  }

  async reset(call: Call): Promise<Observed> {
    return observe('reset', (await this.target.reset?.(await this.resetContext(call))) ?? {});
  }

  callTool(call: Call, name: string, args: Fields): Awaitable<ToolValue> {
    const tool = this.definition.tools.get(name) as CompiledTool;
    return andThen(validate(tool.input, args, `arguments for ${name}`), (input) => {
      if (call.interruption) throw call.interruption;
      return andThen(tool.call(input, new CallContext(call, this.rng), this.target), (value) =>
        encode(tool, value),
      );
    });
  }

  step(call: Call, action: Fields): Awaitable<Observed> {
    return andThen(validate(this.definition.schemas.action as Validator, action, 'action'), (input) => {
      if (call.interruption) throw call.interruption;
      this.lastAction = input;
      return andThen(this.target.step?.(input, new CallContext(call, this.rng)), (value) =>
        observe('step', value),
      );
    });
  }

  score(call: Call, step: StepToScore): Awaitable<Judgement> {
    return andThen(
      this.target.score?.(new ScoringContext(call, step, step.action ?? this.lastAction)),
      judge,
    );
  }

  state(): Awaitable<string> {
    return andThen(this.target.state?.(), (state = {}) => {
      if (!isFields(state)) throw new TypeError('state must return an object');
      return toJson({ ...state, episode_id: undefined, step_count: undefined, episode: undefined });
    });
  }

  readResource(call: Call, uri: string) {
    return this.definition.resources.read(this.target, uri, new ReadingContext(call));
  }

  getPrompt(call: Call, name: string, args: Fields) {
    return this.definition.prompts.get(this.target, name, args, new ReadingContext(call));
  }

  async snapshot(): Promise<Snapshot> {
    return { saved: structuredClone(await this.target.snapshot?.()), rng: this.rng.save() };
  }

  async restore(call: Call, { saved, rng }: Snapshot): Promise<void> {
    await this.target.restore?.(saved, await this.resetContext(call));
    this.rng.load(rng);
  }

  async close(): Promise<void> {
    try {
      await this.target.close?.();
    } finally {
      await Promise.all(
        this.definition.toolProviders.map(async (provider) => provider.release?.(this.target)),
      );
    }
  }

  private async resetContext(call: Call): Promise<ResetContext<unknown, unknown>> {
    const { tasks, schemas } = this.definition;
    const { seed, task, options } = this.start;
    return {
      rng: this.rng,
      seed,
      task: await tasks?.valueOf(task),
      // A copy, since the options as they were sent are still to be recorded.
      options: schemas.resetOptions
        ? await validate(schemas.resetOptions, structuredClone(options), 'reset options')
        : {},
      get signal() {
        return call.signal;
      },
    };
  }
}

export function validate(validator: Validator, input: unknown, subject: string): Awaitable<unknown> {
  const accept = (checked: Checked) => {
    if (checked.issues) throw invalid(subject, checked.issues);
    return checked.value;
  };
  const fail = (cause: unknown): never => {
    throw new ValidatorFailed(`The validator of the ${subject}`, { cause });
  };
  let checked: Awaitable<Checked>;
  try {
    checked = validator.check(input);
  } catch (error) {
    return fail(error);
  }
  return checked instanceof Promise ? checked.then(accept, fail) : accept(checked);
}

function encode(tool: CompiledTool, value: unknown): Awaitable<ToolValue> {
  if (!tool.output) return toToolValue(value, false);
  const rich = value instanceof ToolContent;
  return andThen(tool.output.check(rich ? value.structured : value), (checked) => {
    if (checked.issues)
      throw new Error(`its value does not fit its output schema: ${describeIssues(checked.issues)}`);
    return toToolValue(rich ? value : checked.value, wrapsOutput(tool));
  });
}

function observe(hook: string, value: unknown): Observed {
  if (!isFields(value)) throw new TypeError(`${hook} must return an object, the observation`);
  if (value.metadata === undefined) return { observation: toJson(value) };
  const { metadata, ...observation } = value;
  return { observation: toJson(observation), metadata: copyMetadata(hook, metadata) };
}

function copyMetadata(hook: string, metadata: unknown): Fields {
  if (!isFields(metadata)) throw new TypeError(`the metadata that ${hook} returns must be an object`);
  return JSON.parse(toJson(metadata)) as Fields;
}

function judge(score: Score | void): Judgement {
  if (score === undefined) return { reward: null, done: false };
  if (!isFields(score)) throw new TypeError('score must return an object such as { reward, done }');
  const { reward = null, done = false, components, metadata } = score as Score;
  const finite = (name: string, value: unknown) => {
    if (!Number.isFinite(value)) throw new TypeError(`${name} must be a finite number, not ${String(value)}`);
  };
  if (reward !== null) finite('reward', reward);
  if (typeof done !== 'boolean') throw new TypeError('done must be true or false');
  if (components === undefined && metadata === undefined) return { reward, done };
  for (const [name, value] of Object.entries(components ?? {})) finite(`component ${name}`, value);
  return { reward, done, metadata: copyMetadata('score', { ...metadata, reward_components: components }) };
}

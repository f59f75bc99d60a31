import type { DiscoveredTool, EnvironmentClass, EnvironmentOptions } from '../../authoring/decorators.js';
import type { Hooks } from '../../authoring/hooks.js';
import { compileSchema } from '../../authoring/schemas/compile-schema.js';
import type { Validator } from '../../authoring/schemas/schema.js';
import { facetsOf, propertiesOf } from '../../authoring/schemas/subschemas.js';
import type { Tasks } from '../../authoring/tasks/tasks.js';
import { quote, StartupError } from '../../protocol/errors.js';
import type { Fields, Mode } from '../../protocol/wire.js';
import type { ActionKind, Extension } from './extension.js';
import { callableMethod, type Callable } from './members.js';
import { MODE_RULES, type ModeRules } from './mode-rules.js';
import { Prompts } from './prompts.js';
import { Resources } from './resources.js';
import { SkippedGlobals } from './skipped-globals.js';
import { compileTools, selectTools, type CompiledTool } from './tools.js';

export interface DefinitionParts {
  options: EnvironmentOptions;
  target: EnvironmentClass;
  mode: Mode;
  warnings: string[];
  discovered: DiscoveredTool[];
  tasks?: Tasks;
  extensions: Extension[];
  hasImports: boolean;
}

/** An environment class, checked and compiled for one mode. What the mode doesn't use is absent. */
export class Definition {
  readonly options: EnvironmentOptions;
  readonly name: string;
  readonly version: string;
  readonly mode: Mode;
  readonly rules: ModeRules;
  /** What the author should hear of at start. */
  readonly warnings: string[];
  /** The method that takes a typed action. */
  readonly step: Callable;
  /** Where the class's own action has a use for words that are otherwise the server's. */
  readonly ownAction: Record<'takesFinish' | 'takesMetadata', boolean>;
  readonly tools: ReadonlyMap<string, CompiledTool>;
  readonly toolsOfBothModes: readonly CompiledTool[];
  readonly resources: Resources;
  readonly prompts: Prompts;
  readonly tasks?: Tasks;
  readonly skippedGlobals: SkippedGlobals;
  readonly actionKinds: readonly ActionKind[];
  readonly maxSteps?: number;
  readonly requiresSession: boolean;
  readonly has: Record<'reset' | 'step' | 'score' | 'snapshot', boolean>;
  readonly schemas: Partial<Record<'action' | 'observation' | 'state' | 'resetOptions', Validator>> = {};

  constructor({
    options,
    target,
    mode,
    warnings,
    discovered,
    tasks,
    extensions,
    hasImports,
  }: DefinitionParts) {
    const prototype = target.prototype as Hooks;
    this.options = options;
    this.name = options.name;
    this.version = options.version ?? '1.0.0';
    this.mode = mode;
    const { hasEpisodes } = (this.rules = MODE_RULES[mode]);
    this.warnings = warnings;
    this.tasks = tasks;
    this.actionKinds = extensions.flatMap(({ actionKinds = [] }) => actionKinds);
    const tools = extensions.reduce(
      (all, extension) => extension.tools?.(all) ?? all,
      compileTools(target, discovered),
    );
    this.toolsOfBothModes = tools;
    this.tools = selectTools(tools, mode);
    this.resources = new Resources(target, mode);
    this.prompts = new Prompts(target, mode);
    this.requiresSession = options.requiresSession === true || options.requiresSession === mode;
    this.maxSteps = hasEpisodes ? options.maxSteps : undefined;
    const uses = (hook: keyof Hooks) => hasEpisodes && typeof prototype[hook] === 'function';
    const snapshot = uses('snapshot');
    this.has = { reset: uses('reset'), step: uses('step'), score: uses('score'), snapshot };
    for (const key of ['action', 'observation', 'state', 'resetOptions'] as const) {
      const schema = options[key];
      const use = key === 'action' || key === 'resetOptions' ? 'input' : 'output';
      if (schema && (hasEpisodes || key === 'state')) {
        this.schemas[key] = compileSchema(schema, use, `The ${key} of environment ${quote(this.name)}`);
      }
    }
    this.step = { ...callableMethod(target, 'step', 'action', options.action), input: this.schemas.action };
    const action = this.schemas.action?.jsonSchema;
    this.ownAction = {
      takesFinish: action !== undefined && namesFinish(action),
      takesMetadata: action !== undefined && 'metadata' in propertiesOf(action),
    };
    this.check(prototype);
    const callables = [...this.tools.values(), ...(this.has.step ? [this.step] : [])];
    this.skippedGlobals = new SkippedGlobals(target, options, mode, callables, hasImports);
  }

  private check(prototype: Hooks): void {
    const fail = (fault: string) => new StartupError(`Environment ${quote(String(this.name))} ${fault}.`);
    const { maxSteps, action } = this.options;
    if (typeof this.name !== 'string' || !/^\w[\w.-]{0,99}$/.test(this.name)) {
      throw fail('needs a name of up to 100 letters, digits, "_", "-" and "."');
    }
    if (maxSteps !== undefined && !(Number.isInteger(maxSteps) && maxSteps > 0)) {
      throw fail('needs a whole number above 0 as maxSteps');
    }
    if ('step' in prototype && !action) throw fail('has a step method but no action schema');
    if (action && !('step' in prototype)) throw fail('has an action schema but no step method');
    if ('snapshot' in prototype !== 'restore' in prototype)
      throw fail('needs both snapshot and restore, or neither');
    const ownFields = propertiesOf(this.schemas.action?.jsonSchema ?? {});
    for (const { field, takenBy } of this.actionKinds)
      if (field in ownFields)
        throw fail(
          `has a ${takenBy}, whose turns are { ${field} }, so its own action can have no field of that name`,
        );
    if (this.tools.size === 0 && !this.has.step && this.actionKinds.length === 0) {
      throw fail(
        `has no tool to serve in ${this.mode}${this.rules.hasEpisodes ? ', and no step method' : ''}`,
      );
    }
  }
}

/** Whether an action's own `type` can be "finish". */
function namesFinish(action: Fields): boolean {
  return facetsOf(action).some(({ properties }) => {
    const type = (properties as Record<string, Fields> | undefined)?.type;
    const words = type && facetsOf(type, action).flatMap((each) => each.enum ?? each.const ?? []);
    return words && (words.length === 0 || words.includes('finish'));
  });
}

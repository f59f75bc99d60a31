import 'reflect-metadata';
import type {
  ClassProvider,
  DynamicModule,
  FactoryProvider,
  InjectionToken,
  Provider,
  Type,
  ValueProvider,
} from '@nestjs/common';
import type { ContentBlock, Fields, Mode } from '../protocol/wire.js';
import type { Actor, Awaitable, ToolContext } from './hooks.js';
import type { Schema } from './schemas/schema.js';
import type { TaskProvider, TaskSet } from './tasks/tasks.js';
import type { ApplicationOptions } from './app.js';
import type { MemberOptions, ToolAnnotations, ToolOptions } from './tool-options.js';

export type { MemberOptions, ToolAnnotations, ToolOptions };

/** A class marked with `@Environment`. */
export type EnvironmentClass<Instance extends object = object> = new (...dependencies: never[]) => Instance;

type ByMode<T> = T[] | ((mode: Mode) => T[]);

/** Takes the place of the provider with the same `provide`. */
export type Override = ValueProvider<unknown> | ClassProvider<unknown> | FactoryProvider<unknown>;

/** An agent program that speaks the Agent Client Protocol on stdio. */
export interface HarnessOptions {
  command: string;
  /** Here and in `env`, `${MODEL_URL}`, `${MODEL_KEY}` and `${EPISODE_DIR}` are filled in. */
  args?: string[];
  /** Its variables, beside `PATH` and a `HOME` and `TMPDIR` of its own. */
  env?: Record<string, string>;
  /** For one turn. Defaults to 600. */
  timeoutS?: number;
  /** Which of its requests for permission are granted. By default only those for the environment's tools. */
  permissions?: 'tools' | 'all';
  /** How many may run at once. Defaults to 64. */
  max?: number;
  /** Runs it in the instance's `Sandbox`, from where it reaches `/mcp` and the gateway alone. */
  sandbox?: boolean;
}

/** The limits of each instance's `Sandbox`. */
export interface SandboxOptions {
  /** For one command. Defaults to 10. */
  timeoutS?: number;
  /** For all its processes. Defaults to 1024. */
  memoryMb?: number;
  /** For all its files, which are kept in memory. Defaults to 128. */
  diskMb?: number;
  /** Processes and threads of one command. Defaults to 128. */
  processes?: number;
  /** For each of a command's two outputs. Defaults to 1 MiB. */
  outputBytes?: number;
  /** The host's files and folders to show, read-only and at the same paths, beside the system's programs. */
  readOnly?: string[];
}

export interface EnvironmentOptions {
  /** Letters, digits, `_`, `-` and `.`: it appears in URLs. */
  name: string;
  description?: string;
  version?: string;
  author?: string;
  documentationUrl?: string;
  /** Markdown, served as `readme_content` by `/metadata`. */
  readme?: string;
  /** Simulation ends an episode at this many steps. There is no default. */
  maxSteps?: number;
  /** Adds the tool `run_code`, whose JavaScript calls the other tools. */
  codeMode?: boolean;
  /** In simulation, adds the tools `answer` and `decline`. Each ends the episode, and is a change to the table `@answer`. */
  finalAnswer?: boolean;
  /** What `step` takes. */
  action?: Schema;
  /** What `step` returns. */
  observation?: Schema;
  /** What `state` returns. */
  state?: Schema;
  /** The reset options that reach `reset`. Others are reported as ignored. */
  resetOptions?: Schema;
  /** The tasks, or the class of one of `providers` that gives them. Production loads none. */
  tasks?: TaskSet | Type<TaskProvider>;
  imports?: ByMode<Type | DynamicModule | Promise<DynamicModule>>;
  providers?: ByMode<Provider>;
  /**
   * In simulation, each replaces its token in every module, however deep, and the real provider is never built.
   * A `useClass` fake is built for each episode, unless it is an `EpisodeResource`. `useValue` and `useFactory` give one for all.
   */
  fakes?: Override[];
  /** With `imports`, simulation refuses an episode's connections outside effects, except to these: `host`, `host:port` or a socket's path. */
  allowConnections?: string[];
  /** The global guards, interceptors, pipes and filters that tools may go without: their classes, objects or class names. */
  skipGlobals?: ByMode<object | string>;
  /** An application that runs unchanged: a process for each episode in simulation, and the live one in production. */
  app?: ApplicationOptions;
  /** A provider that tells whose a bearer token on `/mcp` is, or gives undefined to refuse it. */
  authenticator?: Type<{ authenticate(token: string): Awaitable<Actor | undefined> }>;
  /** In simulation, gives each episode its own time, from `start` (ISO 8601, with an offset) and `stepS` later before each step. */
  clock?: { start: string | Date; stepS?: number };
  /** Records the exported `effect` and every `ChatModel`, where the environment has no clock or resource that turns this on. */
  effects?: boolean;
  /** The agent that answers `{ message }` in simulation and `/harness` in production. Each instance starts its own. */
  harness?: HarnessOptions;
  sandbox?: SandboxOptions;
  /** Tokens of those `providers` that implement `ToolProvider`. */
  toolProviders?: InjectionToken[];
  /** Refuse `/mcp` calls that carry no session, where a one-off instance would mislead: always, or in one mode. */
  requiresSession?: boolean | Mode;
}

export const TOOL_NAME = /^[\w./-]{1,128}$/;
/** OpenEnv keeps these from tools. */
export const RESERVED_NAMES = ['reset', 'step', 'state', 'close'];

export interface ResourceOptions extends MemberOptions {
  /** A URI, or a template such as `orders://{id}` whose variables become the method's first argument. */
  uri: string;
  mimeType?: string;
}

export interface PromptOptions extends MemberOptions {
  /** MCP sends every argument of a prompt as a string. */
  input?: Schema;
}

/** A prompt returns a list of these, or a string for one message from the user. */
export interface PromptMessage {
  role: 'user' | 'assistant';
  content: string | ContentBlock;
}

/** A tool that is known only at start, with plain JSON Schemas. */
export interface DiscoveredTool extends Omit<ToolOptions, 'input' | 'output'> {
  name: string;
  inputSchema?: Fields;
  outputSchema?: Fields;
  /** The schemas are published as they are, and `call` judges the arguments and the result. */
  checksItself?: boolean;
  /** `instance` is the environment's instance: a key for whatever the provider keeps apart by episode. */
  call(args: Fields, context: ToolContext, instance: object): unknown;
}

/** A provider, named in `toolProviders`, that adds tools at start. */
export interface ToolProvider {
  discoverTools(): Awaitable<DiscoveredTool[]>;
}

interface Members {
  tool: ToolOptions;
  resource: ResourceOptions;
  prompt: PromptOptions;
}

export type Member<Kind extends keyof Members> = Members[Kind] & { name: string; method: string };

const ENVIRONMENT = 'openenv:environment';
const PRODUCTION_ONLY = 'openenv:production-only';

/** Marks a class as an environment. Every episode gets a new instance, with providers injected. */
export function Environment(options: EnvironmentOptions): (target: EnvironmentClass) => void {
  return (target) => Reflect.defineMetadata(ENVIRONMENT, options, target);
}

/** Marks a provider that must never exist in simulation. Where it would be built there, the start fails. */
export function ProductionOnly(): ClassDecorator {
  return (target) => Reflect.defineMetadata(PRODUCTION_ONLY, true, target);
}

export function isProductionOnly(target: unknown): target is Type {
  return typeof target === 'function' && Reflect.getMetadata(PRODUCTION_ONLY, target) === true;
}

/** Marks a method as a tool: `(args, context: ToolContext) => value`. */
export function Tool(options: ToolOptions): MethodDecorator {
  return member('tool', options);
}

/** Marks a method as an MCP resource. It returns text, bytes or a JSON value, and must change nothing. */
export function Resource(options: ResourceOptions): MethodDecorator {
  return member('resource', options);
}

/** Marks a method as an MCP prompt. It must change nothing. */
export function Prompt(options: PromptOptions): MethodDecorator {
  return member('prompt', options);
}

function member<Kind extends keyof Members>(kind: Kind, options: Members[Kind]): MethodDecorator {
  return (prototype, key) => {
    if (typeof key === 'object') {
      throw new TypeError(
        'openenv-nest needs "experimentalDecorators": true in tsconfig.json, as Nest does.',
      );
    }
    const method = String(key);
    // A subclass inherits members, and replaces one by decorating the same method.
    const members = membersOf(prototype, kind).filter((other) => other.method !== method);
    members.push({ ...options, name: options.name ?? method, method });
    Reflect.defineMetadata(`openenv:${kind}`, members, prototype);
  };
}

export function membersOf<Kind extends keyof Members>(prototype: object, kind: Kind): Member<Kind>[] {
  return (Reflect.getMetadata(`openenv:${kind}`, prototype) as Member<Kind>[] | undefined) ?? [];
}

export function environmentOptionsOf(target: unknown): EnvironmentOptions | undefined {
  if (typeof target !== 'function') return undefined;
  return Reflect.getMetadata(ENVIRONMENT, target) as EnvironmentOptions | undefined;
}

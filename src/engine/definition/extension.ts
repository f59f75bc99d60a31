import type { InjectionToken, Provider } from '@nestjs/common';
import type { ToolProvider } from '../../authoring/decorators.js';
import type { Awaitable } from '../../authoring/hooks.js';
import type { Fields, MessageAction } from '../../protocol/wire.js';
import type { Resource } from '../../world/world.js';
import type { CompiledTool } from './tools.js';

/** What a feature adds to one environment. The core knows features only by this. */
export interface Extension extends StartHooks {
  /** Checks the environment's tools, and may add some. */
  tools?(tools: CompiledTool[]): CompiledTool[];
  actionKinds?: ActionKind[];
  /** Built in the environment's own module, where its class can inject them and they can be resources. */
  ownProviders?: Provider[];
  /** Tokens of those that implement `ToolProvider`. */
  toolProviders?: InjectionToken[];
  /** Built in the server's own thread, where they register their handlers and observers. */
  providers?: Provider[];
}

/** The phases of an environment's start, in their order. A hook that throws stops the start. */
export interface StartHooks {
  /** Nest has scanned the modules, and has built no provider yet. */
  onScanned?(modules: ScannedModules): void;
  /** The tool providers are built, and have not yet been asked for their tools. */
  beforeDiscovery?(toolProviders: ToolProvider[]): Awaitable<void>;
  /** Every provider is built. */
  onBuilt?(built: BuiltProviders): void;
}

export interface ScannedModules {
  /** Lets every imported module inject the environment's own provider of `token`. */
  offer(token: InjectionToken): void;
  /** Whether anything injects the environment's own provider of `token`, and that provider is still of the class `type`. */
  injects(token: InjectionToken, type: unknown): boolean;
}

export interface BuiltProviders {
  singletons: unknown[];
  /** Gives each instance a resource that is no provider. It opens before those that are. */
  addResource(resource: Resource): void;
  /** Runs every call in a frame, so that an effect finds its episode. */
  recordEffects(): void;
}

/** A kind of action beside tool calls and the class's own. An `ActionHandler` takes it. */
export interface ActionKind {
  /** The field that tells such an action from the others. */
  field: string;
  /** What takes such actions, as a noun for messages. */
  takenBy: string;
  schemas: Record<'action' | 'observation', Fields>;
  parse(input: Fields): MessageAction & { type: 'message' };
}

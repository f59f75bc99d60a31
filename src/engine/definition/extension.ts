import type { InjectionToken, Provider } from '@nestjs/common';
import type { CompiledTool } from './tools.js';

/** What a feature adds to one environment. The core knows features only by this. */
export interface Extension {
  /** Checks the environment's tools, and may add some. */
  tools?(tools: CompiledTool[]): CompiledTool[];
  /** The program that answers `{ message }`, as the routes describe it. */
  harness?: { name: string; timeoutS: number };
  /** Set by a command that brings its own tasks, so that the splits need not exist. */
  skipsSplits?: boolean;
  /** Set where it needs each instance's sandbox: the host's files to show there. */
  sandboxPaths?: string[];
  /** Built in the environment's own module, where its class can inject them and they can be resources. */
  ownProviders?: Provider[];
  /** Tokens of those that implement `ToolProvider`. */
  toolProviders?: InjectionToken[];
  /** Built in the server's own thread, where they register their handlers and observers. */
  providers?: Provider[];
}

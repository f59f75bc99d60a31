import type { Provider } from '@nestjs/common';
import type { CompiledTool } from './tools.js';

/** What a feature adds to one environment. The core knows features only by this. */
export interface Extension {
  /** Checks the environment's tools, and may add some. */
  tools?(tools: CompiledTool[]): CompiledTool[];
  /** The program that answers `{ message }`, as the routes describe it. */
  harness?: { name: string; timeoutS: number };
  /** Set where it needs each instance's sandbox: the host's files to show there. */
  sandboxPaths?: string[];
  /** Built in the server's own thread, where they register their handlers and observers. */
  providers?: Provider[];
}

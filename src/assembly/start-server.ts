import type { Mode } from '../protocol/wire.js';
import type { AppOptions } from './plan-mounts.js';

export interface ServerOptions extends AppOptions {
  mode?: Mode;
  /** 0 picks a free port. */
  port?: number;
}

export interface RunningServer extends AsyncDisposable {
  /** Such as `http://127.0.0.1:8000`. */
  readonly url: string;
  /** The first infrastructure token: the one that was set, or the one that simulation drew. */
  readonly token: string | undefined;
  /** Finishes the steps in flight, closes every instance and stops listening. */
  close(): Promise<void>;
}

/** Starts a server from `options` and the environment variables. It prints nothing and handles no signal. */
export async function startServer(options: ServerOptions = {}): Promise<RunningServer> {
  const { launch } = await import('./launch.js');
  return (await launch(options)).server;
}

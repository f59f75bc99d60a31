import type { RunningServer, ServerOptions } from './launch.js';

/** Starts a server from `options` and the environment variables. It prints nothing and handles no signal. */
export async function startServer(options: ServerOptions = {}): Promise<RunningServer> {
  const { launch } = await import('./launch.js');
  return (await launch(options)).server;
}

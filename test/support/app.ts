import { chownSync } from 'node:fs';
import { temporaryFolder } from './cleanup.js';
import { fixture, serve } from './server.js';

export const APP = fixture('app/environment.ts');

const NOBODY = 65_534;
/** Who runs the server, where that is not the user of the tests. */
export const USER = globalThis.dropsRoot && process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;

/** A temporary folder that belongs to whoever runs the server. */
export function usersFolder() {
  const folder = temporaryFolder();
  if (USER) chownSync(folder, USER.uid, USER.gid);
  return folder;
}

/** The variable `APP`, for the fixture application with these of its options replaced. */
export const appOptions = (options) =>
  JSON.stringify({ unconfined: globalThis.isConfined ? undefined : true, ...options });

/** Serves the fixture application, with these of its options replaced. A clock patches globals, so that server is spawned. */
export async function serveApp(
  options = {},
  variables = {},
  { spawn = 'STEP_S' in variables, through } = {},
) {
  const server = await serve(
    APP,
    { APP: appOptions(options), OPENENV_WORKERS: '0', ...variables },
    { spawn: spawn || USER !== undefined, cwd: usersFolder(), user: USER, through },
  );
  const episode = async (reset = {}) => {
    const socket = await server.socket();
    const call = async (name, args) => {
      const reply = await socket.call(name, args);
      return reply.code ? reply : (reply.observation.error ?? reply.observation.result.data);
    };
    const first = await socket.reset(reset);
    return {
      ...socket,
      first,
      call,
      /** Runs the body of an async function in the application, with `require` and its own `state`. */
      run: (code) => call('run', { code }),
      changes: async () => (await socket.step({ type: 'finish' })).metadata.changes,
      outcome: async () => (await socket.state()).episode,
      replay: async () => (await server.post(`/trajectories/${first.metadata.trajectory_id}/replay`)).body,
    };
  };
  /** Runs `job` on an episode, which it then closes. */
  const within = async (reset, job) => {
    const own = await episode(reset);
    return job(own).finally(own.close);
  };
  return { ...server, episode, within };
}

import { fixture, serve } from './server.js';

export const APP = fixture('app/environment.ts');

/** Serves the fixture application, with these of its options replaced. A clock patches globals, so that server is spawned. */
export async function serveApp(options = {}, variables = {}, { spawn = 'STEP_S' in variables } = {}) {
  const server = await serve(
    APP,
    { APP: JSON.stringify(options), OPENENV_WORKERS: '0', ...variables },
    { spawn },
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

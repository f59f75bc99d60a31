import { fixture, serve } from './server.js';

/** Serves the fixture whose tools run a test's code. It patches Node's sockets, so it is spawned. */
export async function serveConnected({ options = {}, ...variables } = {}) {
  const server = await serve(
    fixture('connected.ts'),
    { OPTIONS: JSON.stringify(options), OPENENV_STORE: 'off', ...variables },
    { spawn: true },
  );
  const episode = async (reset = {}) => {
    const socket = await server.socket();
    await socket.reset(reset);
    const by = (tool) => async (code) => {
      const { observation } = await socket.call(tool, { code });
      return observation.error ?? observation.result.data;
    };
    return {
      ...socket,
      direct: by('direct'),
      inEffect: by('recorded'),
      toolErrors: async () => (await socket.state()).episode.tool_errors,
    };
  };
  return { ...server, episode };
}

export const refusalOf = (destination) => ({
  failed: expect.stringContaining(`connection to ${destination} was refused`),
});

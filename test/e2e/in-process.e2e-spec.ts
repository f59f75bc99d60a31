import { Environment, startServer, Tool } from 'openenv-nest';
import { at, INFRA } from '../support/server.js';

@Environment({ name: 'left' })
class Left {
  @Tool({ description: 'Left.' })
  left() {
    return 'left';
  }
}

@Environment({ name: 'right' })
class Right {
  @Tool({ description: 'Right.' })
  right() {
    return 'right';
  }
}

const settings = { OPENENV_INFRA_TOKEN: INFRA, OPENENV_STORE: 'off' };

it('shares nothing between two servers in one process', async () => {
  await using first = await startServer({
    environment: Left,
    port: 0,
    settings: { ...settings, OPENENV_MAX_SESSIONS: 1 },
  });
  await using second = await startServer({
    environment: Right,
    mode: 'production',
    port: 0,
    settings: { OPENENV_INFRA_TOKEN: 'other', OPENENV_AUDIT: 'off' },
  });
  const [left, right] = [at(first.url), at(second.url)];
  const other = { token: 'other' };

  const { session_id } = (await left.rpc('openenv/session/create')).result;
  expect((await left.rpc('tools/call', { name: 'left', session_id })).result.data).toBe('left');
  expect((await left.rpc('tools/list')).result.tools.map(({ name }) => name)).toEqual(['left']);
  expect((await right.rpc('tools/list', {}, other)).result.tools.map(({ name }) => name)).toEqual(['right']);
  expect((await right.rpc('tools/call', { name: 'right', session_id }, other)).error.message).toMatch(
    /Unknown session/,
  );
  expect((await right.rpc('tools/call', { name: 'right' }, other)).result.data).toBe('right');
  expect((await right.get('/sessions')).status).toBe(401);
  expect((await right.post('/reset', {}, other)).status).toBe(404);
  expect((await right.get('/metrics', other)).text).not.toContain('tool="left"');
});

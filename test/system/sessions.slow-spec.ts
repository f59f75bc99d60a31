import { serveLab } from '../support/lab.js';
import { serve } from '../support/server.js';
import { eventually, sleep } from '../support/wait.js';

const anonymous = { token: null };

describe('a full server', () => {
  let server;
  let holder;
  beforeAll(async () => {
    server = await serveLab({ OPENENV_MAX_SESSIONS: 1 });
    holder = await server.socket();
  });
  const counts = { active_sessions: 1, max_sessions: 1 };

  it('keeps a socket open, answers its first request, and then closes with 1013', async () => {
    const socket = await server.socket();
    await sleep(300);
    expect(await socket.reset()).toMatchObject({ code: 'CAPACITY_REACHED', ...counts });
    expect((await socket.closed).code).toBe(1013);
  });

  it('says so at the other doors, and still lists tools', async () => {
    expect(await server.post('/reset')).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
    expect((await server.rpc('openenv/session/create')).error).toMatchObject({ code: -32000, data: counts });
    expect((await server.rpc('tools/call', { name: 'roll' })).error.code).toBe(-32000);
    expect(await (await server.socket('/mcp')).ask({ jsonrpc: '2.0', id: 4, method: 'ping' })).toMatchObject({
      id: 4,
      error: { code: -32000 },
    });
    expect((await server.rpc('tools/list')).result.tools).not.toHaveLength(0);
  });

  it('has freed a slot by the time its client sees the close', async () => {
    for (let i = 0; i < 40; i++) {
      if (i % 2) holder.send({ type: 'close' });
      else holder.ws.close();
      await holder.closed;
      holder = await server.socket();
      expect((await holder.reset()).done).toBe(false);
    }
  });
});

it('expires 1,000 forgotten MCP sessions, closes each instance once, and lets infrastructure in throughout', async () => {
  const server = await serveLab({ OPENENV_MAX_SESSIONS: 400, OPENENV_IDLE_TIMEOUT_S: 2 });
  const resident = await server.socket();
  await resident.reset();
  const initialize = {
    protocolVersion: '2025-11-25',
    capabilities: {},
    clientInfo: { name: 't', version: '1' },
  };
  let refusals = 0;
  // On a busy machine sessions expire as fast as they are made, so the batches grow until one is refused.
  for (let made = 0, size = 50; made < 1000 || refusals === 0; size = refusals > 0 ? 50 : size * 2) {
    const batch = await Promise.all(
      Array.from({ length: size }, (_, i) =>
        server.post(
          '/mcp',
          {
            jsonrpc: '2.0',
            id: 1,
            ...(i % 10 ? { method: 'openenv/session/create' } : { method: 'initialize', params: initialize }),
          },
          anonymous,
        ),
      ),
    );
    const ids = batch
      .filter(({ body }) => body.result)
      .map(({ body, headers }) => headers['mcp-session-id'] ?? body.result.session_id);
    await Promise.all(
      ids.map((session_id) => server.rpc('tools/call', { name: 'roll', session_id }, anonymous)),
    );
    made += ids.length;
    refusals += batch.length - ids.length;
    const trainer = await server.socket();
    expect((await trainer.reset()).done).toBe(false);
    await trainer.close();
    if (ids.length === 0) await sleep(200);
  }
  expect(refusals).toBeGreaterThan(0);
  await eventually(async () => expect(await server.activeSessions()).toBe(1));
  await eventually(() => expect(server.count('close')).toBe(server.count('open') - 1));
  expect(server.count('open')).toBeGreaterThan(1000);
  expect((await resident.call('roll')).reward).toBe(0.625);
});

it('expires no session during a call, and answers 409 once it has expired', async () => {
  const server = await serveLab({ OPENENV_IDLE_TIMEOUT_S: 0.5 });
  await server.post('/reset');
  const { body } = await server.post('/step', {
    action: { tool_name: 'wait', arguments: { ms: 1200, tag: 'kept' } },
  });
  expect(body.observation.result.data).toBe('kept');
  await eventually(() => expect(server.count('close')).toBe(1));
  expect(await server.post('/step', { action: { tool_name: 'roll' } })).toMatchObject({
    status: 409,
    body: { detail: expect.stringContaining('idle timeout') },
  });
});

describe('the heartbeat', () => {
  it('frees the slot of a silent peer, and keeps one that answers pings or sends frames', async () => {
    const server = await serve('echo', { OPENENV_HEARTBEAT_TIMEOUT_S: 1 });
    const [answering, talking] = [await server.socket(), await server.socket('/ws', { autoPong: false })];
    const talk = setInterval(() => talking.send({ type: 'state' }), 100);
    const silent = await Promise.all(['/ws', '/mcp'].map((path) => server.socket(path, { autoPong: false })));
    await Promise.all(silent.map(({ closed }) => closed));
    await sleep(600);
    clearInterval(talk);
    expect(await server.activeSessions()).toBe(2);
    expect((await answering.state()).step_count).toBe(0);
  });

  it('leaves a silent socket alone when it is off', async () => {
    const server = await serve('echo', { OPENENV_HEARTBEAT_TIMEOUT_S: 0, OPENENV_IDLE_TIMEOUT_S: 0.1 });
    const socket = await server.socket('/ws', { autoPong: false });
    await sleep(1000);
    expect((await socket.state()).step_count).toBe(0);
  });
});

it('stops reading from a client that sends 100,000 frames and reads none, serves others, and loses no frame', async () => {
  const server = await serve('echo', { OPENENV_STORE: 'off', OPENENV_WORKERS: 0 });
  const flood = await server.socket();
  flood.ws.pause();
  const frame = JSON.stringify({
    type: 'step',
    data: { tool_name: 'echo_message', arguments: { message: 'x'.repeat(500) } },
  });
  for (let i = 0; i < 100_000; i++) flood.send(frame);

  const taken = async () => (await server.get('/sessions')).body.sessions.at(-1).step_count;
  const stalledAt = await eventually(async () => {
    const before = await taken();
    await sleep(300);
    expect(await taken()).toBe(before);
    return before;
  });
  // What the server has not read is still with the client, but for the kernel's buffers.
  expect(stalledAt).toBeLessThan(20_000);
  expect(flood.ws.bufferedAmount).toBeGreaterThan(20_000_000);
  expect(
    (await (await server.socket()).call('echo_message', { message: 'hi' })).observation.result.data,
  ).toBe('hi');

  flood.ws.resume();
  await eventually(() => expect(flood.unread.length).toBe(100_000), 50_000);
});

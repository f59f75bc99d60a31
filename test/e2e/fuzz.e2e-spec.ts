import fc from 'fast-check';
import { serveLab } from '../support/lab.js';
import { action, frame, reset, rpc, sent } from '../support/nonsense.js';
import { MODES } from '../support/server.js';
import { eventually } from '../support/wait.js';

const { FUZZ_SEED = 9, FUZZ_SCALE = 1 } = process.env;
const holds = (numRuns, ...parts) =>
  fc.assert(fc.asyncProperty(...parts), {
    seed: Number(FUZZ_SEED),
    numRuns: numRuns * FUZZ_SCALE,
    endOnFailure: true,
  });
const several = (arbitrary) => fc.array(arbitrary, { minLength: 1, maxLength: 12 });
const PLANTED = /hunter2|reset broke|reward must be a finite/;

describe.each(MODES)('in %s', (mode) => {
  let server;
  beforeAll(async () => (server = await serveLab({ OPENENV_MODE: mode, OPENENV_IDLE_TIMEOUT_S: '1' })));

  afterEach(async () => {
    await eventually(async () =>
      expect([await server.activeSessions(), server.count('close')]).toEqual([0, server.count('open')]),
    );
    expect(server.logs().filter(({ err, msg }) => msg !== 'audit' && !PLANTED.test(err?.message))).toEqual(
      [],
    );
  });

  it.each([
    ['/ws', frame, { type: 'mcp', data: { jsonrpc: '2.0', id: 'last', method: 'ping' } }],
    ['/mcp', rpc, { jsonrpc: '2.0', id: 'last', method: 'ping' }],
  ])('%s gives one reply to each frame', async (path, message, last) => {
    await holds(100, several(sent(message)), async (frames) => {
      const socket = await server.socket(path);
      for (const each of [...frames, last]) socket.send(each);
      const replies = [];
      while (replies.length <= frames.length) replies.push(await socket.next());
      expect(replies.findIndex((reply) => (reply.data ?? reply).id === 'last')).toBe(frames.length);
      socket.ws.close();
    });
  });

  it('HTTP answers each request, all at once, with JSON or a stream', async () => {
    const request = fc.oneof(
      fc.tuple(fc.constant('/reset'), sent(reset)),
      fc.tuple(
        fc.constant('/step'),
        sent(
          fc.record(
            {
              action,
              timeout_s: fc.constantFrom(1, null, -1, 'x'),
              request_id: fc.constantFrom('a', 'b', 3),
            },
            { requiredKeys: ['action'] },
          ),
        ),
      ),
      fc.tuple(fc.constantFrom('/lab/task', '/trajectories/x/replay', '/%', '/mcp'), sent(reset)),
      fc.tuple(fc.constant('/mcp'), sent(rpc)),
      fc.tuple(fc.constant('/mcp'), sent(fc.oneof(rpc, fc.array(rpc, { maxLength: 3 })))),
    );
    const extra = fc.record(
      {
        'openenv-session': fc.constantFrom('a', 'b', ''),
        'mcp-protocol-version': fc.constantFrom('2025-11-25', '2026-07-28', 'x'),
        'mcp-method': fc.constantFrom('tools/call', 'tools/list'),
        'mcp-session-id': fc.constantFrom('own', 'own', 'other'),
        accept: fc.constantFrom('application/json, text/event-stream', '*/*', 'text/html'),
        'content-type': fc.constantFrom('text/plain', ';', ''),
      },
      { requiredKeys: [] },
    );
    await holds(60, several(fc.tuple(request, extra)), async (requests) => {
      const { session_id } = (await server.rpc('openenv/session/create')).result;
      const answers = requests.map(([[path, body], headers]) =>
        server.post(path, body, {
          headers:
            headers['mcp-session-id'] === 'own' ? { ...headers, 'mcp-session-id': session_id } : headers,
        }),
      );
      for (const { status, headers, text } of await Promise.all(answers)) {
        expect(status === 202 || /json|event-stream/.test(headers['content-type'])).toBe(true);
        if (status === 500) expect(text).toMatch(PLANTED);
      }
    });
  });

  it('leaks nothing, in whatever order sessions are used, forked, ended and dropped', async () => {
    const slow = { name: 'wait', arguments: { ms: 10 } };
    const EVENTS = {
      reset: ({ socket }) => socket.send({ type: 'reset' }),
      slowStep: ({ socket }) =>
        socket.send({ type: 'step', data: { tool_name: 'wait', arguments: { ms: 10 } } }),
      fork: ({ socket }, other) => socket.send({ type: 'reset', data: { fork_from: other.trajectory_id } }),
      closeFrame: ({ socket }) => socket.send({ type: 'close' }),
      drop: ({ socket }) => socket.ws.terminate(),
      call: ({ session_id }) => server.rpc('tools/call', { ...slow, session_id }),
      agentCall: ({ agent_token }) => server.rpc('tools/call', slow, { token: agent_token }),
      closeSession: ({ session_id }) => server.rpc('openenv/session/close', { session_id }),
      remove: ({ session_id }) => server.http('DELETE', `/sessions/${session_id}`),
    };
    const begin = async () => {
      const { session_id } = (await server.rpc('openenv/session/create')).result;
      const socket = await server.socket(`/ws?session_id=${session_id}`);
      await socket.reset();
      return { socket, session_id, ...(await socket.state()).episode };
    };
    await holds(
      50,
      several(fc.tuple(fc.constantFrom(...Object.keys(EVENTS)), fc.nat(1), fc.boolean())),
      async (events) => {
        const pair = await Promise.all([begin(), begin()]);
        const started = [];
        for (const [event, who, wait] of events) {
          started.push(EVENTS[event](pair[who], pair[1 - who]));
          if (wait) await server.get('/health');
        }
        await Promise.all(started);
        for (const { socket } of pair) socket.ws.terminate();
      },
    );
    expect(server.count('open')).toBeGreaterThanOrEqual(100);
  });
});

import { serveLab } from '../support/lab.js';
import { fixture, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

let server;
beforeAll(async () => {
  server = await serveLab();
});
const named = (name) => ({ headers: { 'OpenEnv-Session': name } });
const add = (n) => ({ action: { tool_name: 'add', arguments: { n } } });

describe('/ws', () => {
  it('repeats the first observation in metadata, with the seed and the ignored options', async () => {
    const socket = await server.socket();
    const { type, data } = await socket.ask({
      type: 'reset',
      data: { seed: 42, episode_id: 'e1', start: 5, colour: 'red' },
    });
    const { metadata } = data;
    expect(type).toBe('observation');
    expect(metadata).toMatchObject({ lucky: expect.any(Number), seed: 42, ignored_options: ['colour'] });
    expect(data).toEqual({
      observation: { lucky: metadata.lucky, metadata },
      reward: null,
      done: false,
      metadata,
    });
    expect(await socket.state()).toMatchObject({ episode_id: 'e1', step_count: 0, total: 5 });
  });

  it.each([
    [1, [{ type: 'text', text: '1' }], { result: 1 }],
    ['a "b"', [{ type: 'text', text: 'a "b"' }], { result: 'a "b"' }],
    [{ a: 1 }, [{ type: 'text', text: '{"a":1}' }], { a: 1 }],
    [[1], [{ type: 'text', text: '[1]' }], { result: [1] }],
    [false, [{ type: 'text', text: 'false' }], { result: false }],
    [undefined, [], null],
  ])('wraps the value %j as OpenEnv does', async (value, content, structured_content) => {
    const socket = await server.socket();
    await socket.reset();
    const { observation } = await socket.call('give', { value });
    expect(observation).toMatchObject({ tool_name: 'give', error: null });
    expect(observation.result).toEqual({ content, structured_content, data: value ?? null, is_error: false });
  });

  it('chooses error_type by what happened, and counts and scores each failed call', async () => {
    const socket = await server.socket();
    await socket.reset();
    for (const [name, args, error_type] of [
      ['nope', {}, 'tool_not_found'],
      ['add', {}, 'invalid_args'],
      ['refuse', {}, 'execution_error'],
      ['crash', {}, 'execution_error'],
    ]) {
      const { observation, reward } = await socket.call(name, args);
      expect(observation).toMatchObject({ tool_name: name, result: null });
      expect(observation.error).toEqual({ error_type, message: expect.any(String) });
      expect(reward).toBe(0.625);
    }
    expect((await socket.state()).step_count).toBe(4);
  });

  it('answers each bad frame with one error, and leaves the episode untouched', async () => {
    const socket = await server.socket();
    await socket.reset({ start: 3 });
    const before = await socket.state();
    for (const [frame, code, message] of [
      ['not json', 'INVALID_JSON', /Invalid JSON/],
      ['[]', 'VALIDATION_ERROR', /object/],
      ['null', 'VALIDATION_ERROR', /object/],
      ['{}', 'UNKNOWN_TYPE', /no type/],
      [{ type: 'dance' }, 'UNKNOWN_TYPE', /dance/],
      [Buffer.from('{"type":"state"}'), 'INVALID_JSON', /binary/],
      ['{"type":"step","data":{"tool_name":"add","arguments":{"n": NaN}}}', 'INVALID_JSON', /NaN/],
      [
        '{"type":"step","data":{"tool_name":"add","arguments":{"n": -Infinity}}}',
        'INVALID_JSON',
        /-Infinity/,
      ],
      [{ type: 'step' }, 'VALIDATION_ERROR', /action/],
      [{ type: 'step', data: { tool_name: 1 } }, 'VALIDATION_ERROR', /tool_name/],
      [{ type: 'step', data: { tool_name: 'add', args: {} } }, 'VALIDATION_ERROR', /args/],
      [{ type: 'step', data: { type: 'constructor' } }, 'VALIDATION_ERROR', /type/],
      [{ type: 'reset', data: { seed: -1 } }, 'VALIDATION_ERROR', /seed/],
      [{ type: 'reset', data: { seed: 1.5 } }, 'VALIDATION_ERROR', /seed/],
      ['{"type":"reset","data":{"seed":18446744073709551616}}', 'VALIDATION_ERROR', /seed/],
      [{ type: 'reset', data: { start: 'x' } }, 'VALIDATION_ERROR', /start/],
    ]) {
      const { type, data } = await socket.ask(frame);
      expect({ type, code: data.code }).toEqual({ type: 'error', code });
      expect(data.message).toMatch(message);
      if (code === 'VALIDATION_ERROR') expect(Object.keys(data.errors[0])).toEqual(['type', 'loc', 'msg']);
    }
    expect(await socket.state()).toEqual(before);
    expect(socket.unread).toEqual([]);
  });

  it('answers pipelined frames in order', async () => {
    const socket = await server.socket();
    const tags = Array.from({ length: 20 }, (_, i) => String(i));
    socket.send({ type: 'reset' });
    for (const tag of tags)
      socket.send({ type: 'step', data: { tool_name: 'wait', arguments: { ms: 20 - tag, tag } } });
    await socket.next();
    for (const tag of tags) expect((await socket.next()).data.observation.result.data).toBe(tag);
  });

  it('keeps 64-bit seeds exact, on /ws and by HTTP', async () => {
    const socket = await server.socket();
    const luckies = [];
    for (const seed of ['18446744073709551615', '18446744073709551614']) {
      socket.send(`{"type":"reset","data":{"seed":${seed}}}`);
      const text = await socket.nextText();
      expect(text).toContain(`"seed":${seed}`);
      luckies.push(JSON.parse(text).data.observation.lucky);
      expect((await server.post('/reset', `{"seed":${seed}}`, named('big'))).body.observation.lucky).toBe(
        luckies.at(-1),
      );
      expect((await server.get('/state', named('big'))).text).toContain(`"seed":${seed}`);
    }
    expect(luckies[0]).not.toBe(luckies[1]);
  });

  it('declines compression', async () => {
    expect((await server.socket('/ws', { perMessageDeflate: true })).ws.extensions).toBe('');
  });

  it('cleans up once, and logs no error, when a close frame is followed at once by a close', async () => {
    const own = await serveLab();
    const socket = await own.socket();
    await socket.reset();
    socket.send({ type: 'close' });
    socket.ws.close();
    await socket.closed;
    expect(await own.activeSessions()).toBe(0);
    await own.stop();
    expect(own.count('close')).toBe(1);
    expect(own.logs().filter(({ level }) => level === 'error')).toEqual([]);
  });

  it('takes an action that arrives together with the close', async () => {
    const { session_id } = (await server.rpc('openenv/session/create')).result;
    const socket = await server.socket(`/ws?session_id=${session_id}`);
    await socket.reset({ start: 10 });
    socket.ws._socket.cork();
    socket.send({ type: 'step', data: { tool_name: 'add', arguments: { n: 1 } } });
    socket.ws.close();
    socket.ws._socket.uncork();
    await socket.closed;
    const { result } = await server.rpc('tools/call', { name: 'add', arguments: { n: 1 }, session_id });
    expect(result.data).toBe(12);
    await server.rpc('openenv/session/close', { session_id });
  });

  it('attaches to a session by its id, takes no second slot, and leaves it alive', async () => {
    const { session_id } = (await server.rpc('openenv/session/create')).result;
    const sessions = await server.activeSessions();
    const socket = await server.socket(`/ws?session_id=${session_id}`);
    await socket.reset({ start: 10 });
    expect(await server.activeSessions()).toBe(sessions);
    for (const id of [session_id, 'nope']) {
      expect((await (await server.socket(`/ws?session_id=${id}`)).reset()).code).toBe('SESSION_ERROR');
    }
    expect((await socket.close()).code).toBe(1000);
    expect(
      (await server.rpc('tools/call', { name: 'add', arguments: { n: 1 }, session_id })).result.data,
    ).toBe(11);

    const again = await server.socket(`/ws?session_id=${session_id}`);
    expect((await server.rpc('openenv/session/close', { session_id })).result).toEqual({
      session_id,
      closed: false,
      closing: true,
    });
    expect((await again.state()).step_count).toBe(1);
    await again.close();
    expect((await server.rpc('tools/call', { name: 'roll', session_id })).error.code).toBe(-32602);
  });
});

describe('typed actions', () => {
  let typed;
  beforeAll(async () => {
    typed = await serve(fixture('typed.ts'));
  });

  it('refuses a bad action, or one whose validator throws, without a step', async () => {
    const socket = await typed.socket();
    await socket.reset();
    for (const action of [
      { word: 1 },
      { word: 'a', extra: 1 },
      { word: 'boom' },
      { word: 'a', metadata: 1 },
    ]) {
      expect((await socket.step(action)).code).toBe('VALIDATION_ERROR');
    }
    const metadata = { last: 'a' };
    expect(await socket.step({ word: 'a', metadata: { by: 'me' } })).toEqual({
      observation: { words: ['a'], metadata },
      reward: null,
      done: false,
      metadata,
    });
    expect((await socket.state()).step_count).toBe(1);
  });

  it('ends the episode when step throws', async () => {
    const socket = await typed.socket();
    await socket.reset();
    expect(await socket.step({ word: 'crash' })).toMatchObject({
      code: 'EXECUTION_ERROR',
      message: expect.stringContaining('step broke'),
    });
    expect((await socket.state()).episode).toMatchObject({ end_reason: 'error', total_reward: null });
  });

  it('repeats the last observation when a step passes its deadline', async () => {
    await typed.post('/reset');
    await typed.post('/step', { action: { word: 'a' } });
    const { body } = await typed.post('/step', { action: { word: 'slow' }, timeout_s: 0.05 });
    expect(body).toMatchObject({
      observation: { words: ['a'] },
      done: true,
      metadata: { end_reason: 'timeout' },
    });
  });
});

describe('HTTP', () => {
  it('keeps the episode from /reset through /step to /state', async () => {
    expect((await server.post('/reset')).status).toBe(200);
    expect((await server.post('/step', add(1))).body.observation.result.data).toBe(1);
    expect((await server.post('/step', add(1))).body.observation.result.data).toBe(2);
    expect((await server.get('/state')).body.step_count).toBe(2);
  });

  it('keeps named sessions apart, and ends one by its name', async () => {
    await server.post('/reset', { start: 100 }, named('a b/c'));
    await server.post('/reset', { start: 200 }, named('d'));
    expect((await server.post('/step', add(1), named('a b/c'))).body.observation.result.data).toBe(101);
    expect((await server.http('DELETE', `/sessions/${encodeURIComponent('a b/c')}`)).status).toBe(200);
    expect((await server.http('DELETE', '/sessions/nope')).status).toBe(404);
    expect((await server.post('/step', add(1), named('a b/c'))).status).toBe(409);
    expect((await server.get('/state', named('d'))).body.total).toBe(200);
  });

  it('answers a step out of turn with 409, the cause and the header, and keeps no slot for it', async () => {
    const sessions = await server.activeSessions();
    const { status, body } = await server.post('/step', add(1), named('new'));
    expect(status).toBe(409);
    expect(body.detail).toMatch(/reset first.*OpenEnv-Session/);
    expect(await server.activeSessions()).toBe(sessions);
  });

  it('runs a repeated request_id once, even while the first is in flight', async () => {
    const options = named('retry');
    await server.post('/reset', {}, options);
    const slow = { action: { tool_name: 'wait', arguments: { ms: 100 } }, request_id: 'r0' };
    await Promise.all([server.post('/step', slow, options), server.post('/step', slow, options)]);
    const once = { ...add(1), request_id: 'r1' };
    expect((await server.post('/step', once, options)).body).toEqual(
      (await server.post('/step', once, options)).body,
    );
    expect((await server.get('/state', options)).body).toMatchObject({ step_count: 2, total: 1 });
    await server.post('/reset', { start: 7 }, options);
    expect((await server.post('/step', once, options)).body.observation.result.data).toBe(8);
  });

  it('passes arguments with any key through unchanged', async () => {
    await server.post('/reset', {}, named('keys'));
    const value = '{"constructor":1,"__proto__":{"a":1}}';
    const { text } = await server.post(
      '/step',
      `{"action":{"tool_name":"give","arguments":{"value":${value}}}}`,
      named('keys'),
    );
    expect(text).toContain(`"data":${value}`);
  });

  it.each([
    ['{', []],
    [{}, ['action']],
    [{ action: {} }, ['tool_name']],
    [{ ...add(1), timeout_s: -1 }, ['timeout_s']],
    [{ ...add(1), colour: 1 }, ['colour']],
  ])('answers the body %j with 422 and the field', async (body, loc) => {
    const reply = await server.post('/step', body);
    expect(reply.status).toBe(422);
    expect(reply.body.detail[0]).toEqual({ type: expect.any(String), loc, msg: expect.any(String) });
  });

  it('reads JSON whatever type curl declares for it', async () => {
    const headers = { 'content-type': 'application/x-www-form-urlencoded', 'OpenEnv-Session': 'curl' };
    expect((await server.post('/reset', '{"seed":3}', { headers })).body.metadata.seed).toBe(3);
  });

  it('agrees on the state between /state, /schema and the state frame', async () => {
    const socket = await server.socket();
    await socket.reset();
    await server.post('/reset', {}, named('fields'));
    const { body: schema } = await server.get('/schema');
    const fields = Object.keys(schema.state.properties).sort();
    expect(fields).toContain('total');
    expect(Object.keys(await socket.state()).sort()).toEqual(fields);
    expect(Object.keys((await server.get('/state', named('fields'))).body).sort()).toEqual(fields);
    expect(schema.action.title).toBe('CallToolAction');
  });

  it('describes itself', async () => {
    expect((await server.get('/health')).body).toEqual({ status: 'healthy' });
    expect((await server.get('/metadata')).body).toEqual({
      name: 'lab',
      description: 'Misbehaves on request.',
      version: '1.0.0',
      readme_content: null,
      author: null,
      documentation_url: null,
      capacity: expect.any(Number),
      capacity_bound: 'OPENENV_MAX_SESSIONS',
      timeouts: { step_s: expect.any(Number), tools: { overstay: 0.1 }, idle_s: 900 },
    });
    expect((await server.get('/openapi.json')).body.info.version).toMatch(/^1\./);
    const page = await server.get('/docs');
    const files = [...page.text.matchAll(/"(docs\/.+?)"/g)];
    expect(files).toHaveLength(3);
    for (const [, file] of files) expect((await server.get(`/${file}`)).status).toBe(200);
  });
});

describe('plain JSON-RPC', () => {
  const call = (params) => ({ jsonrpc: '2.0', id: 7, method: 'tools/call', params });

  it.each([
    ['{', -32700],
    ['', -32700],
    [{}, -32600],
    [[], -32600],
    [{ jsonrpc: '2.0', id: {}, method: 'ping' }, -32600],
    [{ jsonrpc: '2.0', id: 7, method: 'dance' }, -32601],
    [call(null), -32602],
    [call([]), -32602],
    [call({ name: 'nope' }), -32602],
    [call({ name: 'add' }), -32602],
    [call({ name: 'roll', session_id: 'nope' }), -32602],
    [call({ name: 'refuse' }), -32603],
  ])('answers %j with status 200 and error %d', async (body, code) => {
    const reply = await server.post('/mcp', body, { headers: { accept: '*/*' } });
    expect(reply.status).toBe(200);
    expect(reply.body).toMatchObject({ jsonrpc: '2.0', error: { code } });
  });

  it('runs a call with no session on a one-off instance, and lists tools with none', async () => {
    const opened = server.count('open');
    const { result } = await server.rpc('tools/list');
    expect(result.tools.find(({ name }) => name === 'add').inputSchema).toMatchObject({
      required: ['n'],
      additionalProperties: false,
    });
    expect(server.count('open')).toBe(opened);
    const sessions = await server.activeSessions();
    for (let i = 0; i < 2; i++) {
      const reply = await server.rpc('tools/call', { name: 'add', arguments: { n: 1 } });
      expect(reply).toEqual({ jsonrpc: '2.0', id: 1, result: expect.objectContaining({ data: 1 }) });
    }
    expect(await server.activeSessions()).toBe(sessions);
  });

  it('keeps one session for each socket on /mcp, and frees it at the close', async () => {
    const sessions = await server.activeSessions();
    const socket = await server.socket('/mcp');
    for (const total of [1, 2])
      expect((await socket.ask(call({ name: 'add', arguments: { n: 1 } }))).result.data).toBe(total);
    socket.ws.terminate();
    await eventually(async () => expect(await server.activeSessions()).toBe(sessions));
  });
});

import { serveWithJournal } from '../support/lab.js';
import { statelessClient, streamableClient } from '../support/mcp-clients.js';
import { INFRA, MODES } from '../support/server.js';
import { TRANSPORTS, transportsOf } from '../support/transports.js';

const LONG = '1234567890123456789';

describe.each(MODES)('in %s', (mode) => {
  let server;
  beforeAll(async () => (server = await serveWithJournal('odd.ts', { OPENENV_MODE: mode })));

  it.each(transportsOf(mode))('unions, dates and the context work by %s', async (name) => {
    const door = await TRANSPORTS[name](server);
    const textOf = async (...call) => (await door.call(...call)).text;
    expect(await textOf('files.read', { b: 'x' })).toBe('{"b":"x"}');
    expect(await textOf('later', { at: '2026-01-01T01:00:00+01:00' })).toBe(
      '{"at":"2026-01-02T00:00:00.000Z"}',
    );
    expect(await textOf('book', { at: '2031-01-01T00:00:00Z' })).toBe('2031');
    expect(await textOf('spread')).toBe('["caller","effect","log","progress","rng","signal"]');
  });

  it.each([streamableClient, statelessClient])('%p finds that results fit their schemas', async (connect) => {
    const client = await connect(server, INFRA);
    const { tools } = await client.listTools();
    expect(tools.find(({ name }) => name === 'files.read').inputSchema.type).toBe('object');
    expect((await client.callTool({ name: 'nested' })).structuredContent).toEqual({ result: [[], [[]]] });
    expect((await client.callTool({ name: 'picture' })).structuredContent).toEqual({ width: 1, unit: 'px' });
    expect((await client.readResource({ uri: 'x://list' })).contents[0].text).toBe('first');
    expect((await client.readResource({ uri: 'x://list?page=2' })).contents[0].text).toBe('2');
    const { messages } = await client.getPrompt({
      name: 'plan',
      arguments: { days: '3', quick: '', zip: '01234' },
    });
    expect(messages[0].content.text).toBe('{"days":3,"zip":"01234"}');
    await expect(client.getPrompt({ name: 'plan', arguments: { days: 'few', zip: '' } })).rejects.toThrow(
      /days/,
    );
  });

  const raw = {
    '/ws': async (name, args) => {
      const socket = await server.socket();
      await socket.reset();
      socket.send(`{"type":"step","data":{"tool_name":"${name}","arguments":${args}}}`);
      return socket.nextText();
    },
    'plain POST': async (name, args, headers) =>
      (
        await server.post(
          '/mcp',
          `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"${name}","arguments":${args}}}`,
          { headers },
        )
      ).text,
    'Streamable HTTP': async (name, args) =>
      raw['plain POST'](name, args, {
        accept: 'text/event-stream',
        'mcp-session-id': (await server.rpc('openenv/session/create')).result.session_id,
      }),
  };

  it.each(Object.keys(raw))('a long integer is exact, or refused by name, by %s', async (door) => {
    expect(await raw[door]('numbers', `{"big":${LONG},"any":[-${LONG}]}`)).toContain(
      `{"big":${LONG},"any":[-${LONG}]}`,
    );
    for (const [name, field, value] of [
      ['numbers', 'id', LONG],
      ['numbers', 'coerced', LONG],
      ['numbers', 'coerced', `"${LONG}"`],
      ['book', 'id', `${LONG}.0`],
      ['book', 'coerced', LONG],
    ])
      expect(await raw[door](name, `{"${field}":${value}}`)).toMatch(
        new RegExp(`${field}: .*too many digits`),
      );
    expect(await raw[door]('numbers', '{"any":1e400}')).toMatch(/1e400.* is past the limit/);
  });
});

it('keeps a long integer exact in the record, its exports and a replay', async () => {
  const server = await serveWithJournal('odd.ts');
  const socket = await server.socket();
  const { trajectory_id, ignored_options } = (await socket.reset({ other: 1 })).metadata;
  await socket.ask(`{"type":"step","data":{"tool_name":"numbers","arguments":{"big":${LONG}}}}`);
  expect(ignored_options).toBeUndefined();
  expect((await server.post(`/trajectories/${trajectory_id}/replay`)).body.matches).toBe(true);
  expect((await server.get('/trajectories/export?format=chat')).text).toContain(
    `"arguments":{"big":${LONG}}`,
  );
});

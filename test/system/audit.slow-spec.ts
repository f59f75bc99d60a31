import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Libsql from 'libsql';
import { Environment, Tool } from 'openenv-nest';
import { testEnvironment } from 'openenv-nest/testing';
import { z } from 'zod';
import { auditOf, auditSuite, serveTill, sessionOn, spansOf } from '../support/audit-suite.js';
import { temporaryFolder } from '../support/cleanup.js';
import { startIssuer } from '../support/issuer.js';
import { AGENT } from '../support/server.js';
import { eventually } from '../support/wait.js';

describe('on SQLite', () =>
  auditSuite(() => {
    const folder = temporaryFolder();
    const path = join(folder, 'store.db');
    let lock;
    return {
      url: `sqlite:${path}`,
      bytes: () =>
        readdirSync(folder)
          .map((name) => readFileSync(join(folder, name), 'latin1'))
          .join(),
      stop: () => (lock = new Libsql(path, { timeout: 5000 })).exec('begin immediate'),
      start: () => lock.exec('rollback'),
    };
  }));

describe('with no store', () => {
  let server, issuer;
  beforeAll(async () => {
    issuer = await startIssuer();
    server = await serveTill({ ...issuer.settings, OPENENV_WORKERS: '1' });
  });

  it('logs one line for each call, by any door and however it went', async () => {
    const [call, ada] = [await sessionOn(server), await sessionOn(server, await issuer.sign())];
    await call('refund');
    await call('refund', { hold: 5 });
    await call('no\nsuch');
    await call('open');
    await ada('open');
    await ada('run_code', { code: 'await tools.refund({})' });
    await (await server.socket()).call('refund');
    await eventually(() =>
      expect(auditOf(server).map(({ tool, caller, outcome }) => [tool, caller, outcome])).toEqual([
        ['refund', 'agent-1', 'ok'],
        ['refund', 'agent-1', 'invalid_args'],
        ['no\nsuch', 'agent-1', 'tool_not_found'],
        ['open', 'agent-1', 'forbidden'],
        ['open', 'ada', 'forbidden'],
        ['refund', 'ada', 'ok'],
        ['run_code', 'ada', 'ok'],
        ['refund', 'infrastructure', 'ok'],
      ]),
    );
    expect(auditOf(server)[0].duration_ms).toBeGreaterThan(0);
    expect(server.output.stderr).not.toContain('hold');
  });

  const parent = (digit) => `00-${digit.repeat(32)}-${digit.repeat(16)}-01`;
  it.each([
    ['the header', 'a', {}, { traceparent: parent('a') }],
    ['_meta, before the header', 'b', { traceparent: parent('b') }, { traceparent: parent('c') }],
    ['the header, where _meta has nonsense', 'd', { traceparent: 5 }, { traceparent: parent('d') }],
  ])(
    "makes a call's span the child of %s, and the parent of the tool's own",
    async (_, digit, _meta, headers) => {
      await server.rpc('tools/call', { name: 'refund', _meta }, { token: AGENT, headers });
      const [own, call, ...others] = spansOf(server).filter(({ traceId }) => traceId === digit.repeat(32));
      expect(call).toMatchObject({
        name: 'tools/call refund',
        kind: 1,
        parent: digit.repeat(16),
        status: { code: 0 },
      });
      expect(call.attributes).toEqual({
        'mcp.method.name': 'tools/call',
        'gen_ai.operation.name': 'execute_tool',
        'gen_ai.tool.name': 'refund',
        'jsonrpc.request.id': '1',
        'network.transport': 'tcp',
      });
      expect([own.name, own.parent, others]).toEqual(['the refund', call.spanId, []]);
    },
  );

  it('marks the span of a failed call', async () => {
    await server.rpc('tools/call', { name: 'nothing' }, { token: AGENT });
    expect(spansOf(server).at(-1)).toMatchObject({
      name: 'tools/call',
      status: { code: 2 },
      attributes: { 'error.type': 'tool_error' },
    });
  });
});

it('logs no line when it is off', async () => {
  const server = await serveTill({ OPENENV_AUDIT: 'off', OPENENV_LOG_LEVEL: 'info' });
  expect(await (await sessionOn(server))('refund')).toBe(1);
  await server.stop();
  expect(auditOf(server)).toEqual([]);
});

it.each([
  [['cards[*].number'], /not a path/],
  ['cards', /needs a list/],
  [['cards.*.nubmer'], /neither its input nor its output/],
  [['cards.*.number', 'cards.number', 'cards.0', 'id'], undefined],
])('checks redact: %j at start', async (redact, fault) => {
  @Environment({ name: 'till' })
  class Till {
    @Tool({
      description: 'Pay.',
      input: z.object({ cards: z.array(z.object({ number: z.string() })).nullable() }),
      output: z.object({ id: z.string() }),
      redact,
    })
    pay() {}
  }
  const started = testEnvironment(Till).then((env) => env.close());
  await (fault ? expect(started).rejects.toThrow(fault) : expect(started).resolves.toBeUndefined());
});

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from './cleanup.js';
import { cli } from './cli.js';
import { startIssuer } from './issuer.js';
import { streamableClient } from './mcp-clients.js';
import { fixture, serve } from './server.js';
import { linesOf, ODD_TEXT } from './store-suite.js';

export const DRIFTING = fixture('drifting.ts');

/** Reading what production recorded, on any database. `newStore()` gives an empty one, and `asReader` its URL for reading. */
export function productionSuite(newStore, asReader = async (url) => url) {
  const ODD_CALLER = `${ODD_TEXT} \\u0000 %`;
  let server, store;
  const drift = (env, ...flags) =>
    cli(['drift', DRIFTING, '--store', store, ...flags], {
      env: { NO_BANK: '1', OPENENV_MODE: 'production', ...env },
    });
  const list = async (query) => (await server.get(`/trajectories?${new URLSearchParams(query)}`)).body;

  beforeAll(async () => {
    const [issuer, OPENENV_STORE] = [await startIssuer(), await newStore()];
    const [simulation, production] = await Promise.all([
      serve(DRIFTING, { OPENENV_STORE }),
      serve(DRIFTING, { ...issuer.settings, OPENENV_STORE, OPENENV_MODE: 'production' }),
    ]);
    server = production;
    const trainer = await simulation.socket();
    await trainer.reset({});
    await trainer.call('count');
    const session = async (sub, ...calls) => {
      const client = await streamableClient(server, await issuer.sign({ sub, scope: 'a b' }));
      for (const [name, args] of calls) await client.callTool({ name, arguments: args }).catch(() => {});
    };
    await session(
      'ada',
      ['count'],
      ['pay'],
      ['whoami'],
      ['ship'],
      ['greet'],
      ['made_up'],
      ['run_code', { code: 'return await tools.count({})' }],
    );
    await session(
      ODD_CALLER,
      ['say', { value: { text: ODD_TEXT, tool_name: 'pay', caller: { id: 'ada' } } }],
      ['say', { value: 'card [redacted]' }],
    );
    await server.post(
      '/mcp',
      '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"say","arguments":{"value":9007199254740993}}}',
    );
    // More than a filter reads in one statement.
    const token = await issuer.sign({ sub: 'bob' });
    for (let round = 0; round < 5; round++)
      await Promise.all(
        Array.from({ length: 50 }, () => server.rpc('tools/call', { name: 'count' }, { token })),
      );
    store = await asReader(OPENENV_STORE);
  }, 60_000);

  it.each([
    [{ mode: 'simulation' }, 1],
    [{ mode: 'production' }, 253],
    [{ caller: 'ada' }, 1],
    [{ caller: 'ad' }, 0],
    [{ caller: 'trainee' }, 1],
    [{ caller: 'infrastructure' }, 1],
    [{ tool: 'pay' }, 1],
    [{ tool: 'count' }, 252],
    [{ tool: 'count', mode: 'production', caller: 'ada' }, 1],
    [{ tool: 'pay', caller: 'bob' }, 0],
    [{ tool: '\0' }, 0],
  ])('lists and exports by %j', async (filter, count) => {
    const listed = [];
    for (let cursor; cursor !== null;) {
      const page = await list({ ...filter, limit: 100, ...(cursor && { cursor }) });
      listed.push(...page.trajectories.map(({ id }) => id));
      cursor = page.next_cursor;
    }
    const exported = linesOf(await server.get(`/trajectories/export?${new URLSearchParams(filter)}`));
    expect([listed.length, exported.map(({ id }) => id)]).toEqual([count, listed.reverse()]);
  });

  it('reads on past a caller whose name has NUL and a lone surrogate', async () => {
    const [row] = linesOf(await server.get('/trajectories/export?tool=say&format=tasks'));
    expect(row.caller.id).toBe(ODD_CALLER);
  });

  it('drift exits 0 where the fakes are true, as the recorded caller and on past the end', async () => {
    const { code, result, stderr } = await drift();
    const counts = (calls, more) => ({
      calls,
      same: calls,
      same_shape: 0,
      different: 0,
      skipped: 0,
      ...more,
    });
    expect([code, result.examples, result.tools]).toEqual([
      0,
      [],
      {
        '(unknown)': counts(1),
        count: counts(252),
        greet: counts(1),
        pay: counts(1, { same: 0, same_shape: 1 }),
        say: counts(3, { same: 2, skipped: 1 }),
        ship: counts(1),
        whoami: counts(1),
      },
    ]);
    expect(stderr).toContain('Played 253 of 253 trajectories');
    expect((await list({ limit: 1000 })).trajectories).toHaveLength(254);
  });

  it('drift names each tool and field that is untrue', async () => {
    const { code, result } = await drift({ WRONG: '1' }, '--caller', 'ada', '--reset', '{"from": 5}');
    expect([code, result.tools.count.same_shape]).toEqual([1, 2]);
    expect(
      result.examples.map(({ tool, path, production, simulation }) => [tool, path, production, simulation]),
    ).toEqual([
      ['greet', 'error', 'success', 'tool_not_found: Unknown tool "greet".'],
      ['pay', 'result.receipt', 'string', 'absent'],
      ['pay', 'result.fees.*.cents', 'number', 'string'],
      ['ship', 'error', 'success', 'execution_error: No lorry.'],
    ]);
  });

  it('exports say their mode, and the command warns of a mix', async () => {
    for (const format of ['native', 'chat']) {
      const rows = linesOf(await server.get(`/trajectories/export?format=${format}&tool=count`));
      expect(rows.slice(0, 2).map(({ mode }) => mode)).toEqual(['simulation', 'production']);
    }
    const [mixed, one] = await Promise.all(
      [[], ['--mode', 'production']].map((flags) =>
        cli(['export', '--store', store, '--out', 'a.jsonl', ...flags]),
      ),
    );
    expect([mixed.stderr, one.stderr]).toEqual([
      expect.stringMatching(/mixes simulation \(1\) and production \(253\)/),
      '',
    ]);
  });

  it('exports tasks that load and play', async () => {
    const cwd = temporaryFolder();
    const { result } = await cli(['export', '--store', store, '--format', 'tasks', '--out', 'tasks.jsonl'], {
      cwd,
    });
    expect(result).toMatchObject({ trajectories: 252, left_out: 1 });
    const task = JSON.parse(readFileSync(join(cwd, 'tasks.jsonl'), 'utf8').split('\n')[0]);
    expect(task).toMatchObject({
      source: (await list({ caller: 'ada' })).trajectories[0].id,
      mode: 'production',
    });
    expect(task.calls.map(({ tool_name }) => tool_name).join()).toBe(
      'count,pay,whoami,ship,greet,made_up,count',
    );
    writeFileSync(
      join(cwd, 'tasked.ts'),
      `import { Environment, Tool } from 'openenv-nest';
      @Environment({ name: 'tasked', tasks: { splits: { live: 'tasks.jsonl' } } })
      export default class {
        reset({ task, actAs }) { actAs(task.caller); }
        @Tool({ description: '' }) whoami(_, { caller }) { return caller.id; }
      }`,
    );
    const trainer = await (await serve('tasked.ts', {}, { cwd })).socket();
    await trainer.reset({ index: 0 });
    expect((await trainer.step(task.calls[2])).observation.result.data).toBe('ada');
    expect((await server.get('/trajectories/export?format=tasks&mode=simulation')).status).toBe(400);
  });
}

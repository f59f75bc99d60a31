import { Environment, Tool } from 'openenv-nest';
import { testEnvironment } from 'openenv-nest/testing';
import { z } from 'zod';
import Coded from '../fixtures/coded.js';

import { cli } from '../support/cli.js';
import { mockModel, sends } from '../support/mock-model.js';
import { fixture, MODES, serve } from '../support/server.js';
import { TRANSPORTS, transportsOf } from '../support/transports.js';
import { eventually } from '../support/wait.js';

const CODED = fixture('coded.ts');
const servers = {};
beforeAll(async () => {
  [servers.simulation, servers.production] = await Promise.all([
    serve(CODED),
    serve(CODED, { OPENENV_MODE: 'production', OPENENV_WORKERS: '1' }),
  ]);
});

async function episode(reset = {}) {
  const server = servers.simulation;
  const socket = await server.socket();
  const id = (await socket.reset(reset)).metadata.trajectory_id;
  const run = (code) => socket.call('run_code', { code });
  return {
    socket,
    id,
    run,
    value: async (code) => {
      const { result, error } = (await run(code)).observation;
      return error ?? result.data;
    },
    steps: async () => (await server.get(`/trajectories/${id}`)).body.steps.slice(1),
    replay: async () => (await server.post(`/trajectories/${id}/replay`, {})).body,
    chat: async () =>
      (await server.get('/trajectories/export?format=chat')).text
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line))
        .find((line) => line.id === id).messages,
  };
}

describe.each(MODES)('in %s', (mode) => {
  it.each(transportsOf(mode))("runs code that calls that mode's tools, by %s", async (name) => {
    const door = await TRANSPORTS[name](servers[mode]);
    const code = 'return [await tools.add({ n: 2 }), await tools.hint().catch((error) => error.type)]';
    expect(await door.list()).toContain('run_code');
    expect((await door.call('run_code', { code })).text).toBe(
      mode === 'simulation' ? '[2,8]' : '[2,"tool_not_found"]',
    );
    expect((await door.call('run_code', { code: 'throw 1' })).error).toContain('The code threw 1');
    await door.close?.();
  });
});

describe('steps', () => {
  it('scores each call in order, sums the rewards, and exports only the code', async () => {
    const { run, steps, chat } = await episode();
    const code = 'return Promise.all([1, 2, 3].map((n) => tools.add({ n })))';
    expect(await run(code)).toMatchObject({
      observation: { result: { data: [1, 3, 6] } },
      reward: 0.75,
      done: false,
      metadata: { inner_steps: 3 },
    });
    expect(
      (await steps()).map(({ action, reward, transport }) => [action.tool_name, reward, transport]),
    ).toEqual([...Array(3).fill(['add', 0.25, 'code']), ['run_code', 0, 'ws']]);
    expect(await chat()).toMatchObject([
      { role: 'user' },
      { tool_calls: [{ function: { name: 'run_code', arguments: { code } } }] },
      { role: 'tool', content: '[1,3,6]' },
    ]);
  });

  it('stops the code at the call that ends the episode', async () => {
    const { run, socket, replay } = await episode();
    const reply = await run('try { await tools.add({ n: 10 }) } finally { await tools.add({ n: 1 }) }');
    expect(reply).toMatchObject({ reward: 1, done: true, metadata: { end_reason: 'terminated' } });
    expect(reply.observation.result.data).toMatch(/stopped at add.* gave: 10$/);
    expect((await socket.state()).total).toBe(10);
    expect(await replay()).toMatchObject({ matches: true, rewards: [1, null] });
  });

  it('stops at the limit of calls, and then at maxSteps', async () => {
    const { run, value } = await episode();
    const code = 'for (;;) await tools.hint().catch(() => {})';
    expect((await value(code)).message).toBe('The code passed its limit of 200 calls.');
    expect(await run(code)).toMatchObject({
      done: true,
      metadata: { end_reason: 'max_steps', inner_steps: 49 },
    });
  });

  it("lets no code catch the episode's own failure", async () => {
    const { run, socket } = await episode();
    expect((await run('await tools.add({ n: 13 }).catch(() => {})')).code).toBe('EXECUTION_ERROR');
    expect((await socket.state()).episode.end_reason).toBe('error');
  });

  it('replays and forks from the recorded calls', async () => {
    const { run, id, socket, replay } = await episode();
    await run('await tools.add({ n: Math.random() + (Date.now() % 1000) / 1000 }); return new Date()');
    await run('syntax error');
    expect(await replay()).toMatchObject({ matches: true, rewards: [0.25, 0, 0] });
    const { total } = await socket.state();
    for (const fork_step of [1, 3]) {
      const fork = await episode({ fork_from: id, fork_step });
      expect(await fork.socket.state()).toMatchObject({ total, step_count: fork_step });
    }
  });

  it("runs within a harness's turn", async () => {
    const { socket, replay, chat } = await episode();
    const call = (code) => ({ call: ['run_code', { code }] });
    const message = JSON.stringify([call('return tools.add({ n: 4 })'), call('await tools.add({ n: 6 })')]);
    expect(await socket.step({ message })).toMatchObject({
      reward: 1.25,
      done: true,
      metadata: { inner_steps: 4 },
    });
    expect(await replay()).toMatchObject({ matches: true, steps_replayed: 5 });
    const messages = await chat();
    expect(messages[0]).toEqual({ role: 'user', content: message });
    expect(messages.flatMap(({ name }) => name ?? [])).toEqual(['run_code', 'run_code']);
  });

  it.each([
    [{ id: 'ada', scopes: ['admin'] }, ['ada', 'in']],
    [{ id: 'bob' }, [expect.stringContaining('scope admin'), expect.stringContaining('Forbidden')]],
  ])('applies scopes and guards as the caller %j', async (caller, expected) => {
    await using env = await testEnvironment(Coded, { caller, mode: 'production' });
    const code = 'return Promise.all([tools.whoami(), tools.guarded()].map((call) => call.catch(String)))';
    expect((await env.call('run_code', { code })).observation.result.data).toEqual(expected);
  });
});

describe('the code', () => {
  let shared;
  beforeAll(async () => (shared = await episode()));

  it.each([
    ['try { await tools.add({ n: -1 }) } catch (e) { return e.message }', 'n must not be negative'],
    ['return tools["text/echo"]({ value: "a\\0\\ud800é😀" }) // the end', 'a\0\ud800é😀'],
    ['return [new Set([1]), new Map([["a", 2]])]', [[1], { a: 2 }]],
    ['globalThis.kept = 1', null],
    [
      'return [typeof kept, typeof process, typeof require, typeof fetch].join()',
      'undefined,undefined,undefined,undefined',
    ],
    ['return tools.add.constructor("return typeof process")()', 'undefined'],
    ['const until = Date.now() + 20; while (Date.now() < until); return 1', 1],
    ['console.log("a", { b: 1n }); console.error(null)', 'Console:\na {"b":"1n"}\nnull'],
    ['tools.nope()', expect.stringContaining('nope failed after the code had ended')],
    ['for (let i = 0; i < 5000; i++) console.log("line")', expect.stringMatching(/cut at its limit/)],
  ])('%s gives its value', async (code, expected) => expect(await shared.value(code)).toEqual(expected));

  it.each([
    ['let a;\nlet b = ;', /^SyntaxError: .*line 2/],
    ['console.log("so far");\nnull.a', /^TypeError: .*line 2\)\nConsole:\nso far$/],
    ['\nawait tools.add({ n: "x" })', /^ToolError: Invalid arguments for add.*from add, line 2/],
    ['await tools.add(1)', /takes one object/],
    ['await tools.run_code({ code: "" })', /can't call itself/],
    ['await import("node:fs")', /could not load module/],
    ['await new Promise(() => {})', /nothing can settle/],
    ['const a = {}; a.a = a; return a', /can't be sent as JSON: circular/],
    ['return { a: tools.hint() }', /"a" is a promise/],
    ['return [0 / 0]', /is NaN/],
    ['await tools.add({ n: 12345678901234567891 })', /may have been rounded/],
    ['return 10n ** 2000n', /1000 digits/],
    ['let a = []; for (let i = 0; i < 99; i++) a = [a]; return a', /64 levels/],
    ['return "x".repeat(2 ** 20)', /limit of 1048576 bytes/],
    ['const f = () => f() + 1; f()', /stack overflow/],
    ['eval("(".repeat(1e6))', /stack/],
    ['const a = []; for (;;) try { a.push(new Uint8Array(1e6)) } catch {}', /64 MB of memory/],
  ])('%s is a failed call', async (code, message) => {
    expect(await shared.run(code)).toMatchObject({
      observation: { error: { message: expect.stringMatching(message) } },
      done: false,
    });
  });

  it('is refused past its length', async () => {
    expect(await shared.value(' '.repeat(100_001))).toMatchObject({ error_type: 'invalid_args' });
  });

  it('has its log beside its value', async () => {
    expect((await shared.run('console.log("hello"); return { a: 1 }')).observation.result).toMatchObject({
      data: { a: 1 },
      content: [{ text: '{"a":1}' }, { text: 'Console:\nhello' }],
    });
  });

  it('keeps large integers exact, both ways', async () => {
    const code = 'return (await tools["text/echo"]({ value: [2n ** 53n, 2n ** 64n] })).map((n) => n + 1n)';
    const { content } = (await shared.run(code)).observation.result;
    expect(content[0].text).toBe('[9007199254740993,18446744073709551617]');
  });

  it('makes no call twice where it needs a thread of its own', async () => {
    const { run, socket } = await episode();
    const { observation, metadata } = await run(`
      const n = Math.random() + (Date.now() % 1000) / 1000;
      console.log('before');
      await tools.add({ n });
      const large = new Uint8Array(40e6);
      return [n, await tools.add({ n: 1 })];`);
    const [n, total] = observation.result.data;
    expect([total, (await socket.state()).total, metadata.inner_steps]).toEqual([n + 1, n + 1, 2]);
    expect(observation.result.content[1].text).toBe('Console:\nbefore');
  });
});

describe('endless loops', () => {
  const LOOPS = [
    'for (;;);',
    '/(a+)+$/.test("a".repeat(99) + "b")',
    'for (;;) await 0',
    'Array(2 ** 32 - 1).sort()',
  ];

  it('hold up no other session, stop when theirs closes, and end at the limit', async () => {
    const [first, ...others] = await Promise.all(Array.from({ length: 7 }, () => episode()));
    const ended = first.run(`console.log('in'); ${LOOPS[1]}`);
    for (const [at, { socket }] of others.entries()) {
      const code = `await tools.add({ n: 1 }); ${LOOPS[at % LOOPS.length]}`;
      socket.send({ type: 'step', data: { tool_name: 'run_code', arguments: { code } } });
    }
    for (const { steps } of others) await eventually(async () => expect(await steps()).toHaveLength(1));
    expect(await (await episode()).value('return tools.add({ n: 3 })')).toBe(3);
    for (const { socket, steps } of others) {
      expect(socket.unread).toEqual([]);
      socket.ws.terminate();
      await eventually(async () => expect((await steps())[1].end_reason).toBe('cancelled'));
    }
    // A fork leaves out the code that was cut short, so that its caller can send it again.
    expect(await (await episode({ fork_from: others[0].id })).socket.state()).toMatchObject({ total: 0 });
    expect(await ended).toMatchObject({
      observation: { error: { message: 'The code passed its limit of 5 s of running.\nConsole:\nin' } },
      done: false,
    });
    expect(await first.value('return 1')).toBe(1);
  });

  it("end at the step's deadline, and the episode goes on", async () => {
    await using env = await testEnvironment(Coded, { settings: { OPENENV_STEP_TIMEOUT_S: '0.3' } });
    await env.reset();
    expect(await env.call('run_code', { code: LOOPS[0] })).toMatchObject({
      observation: { error: { error_type: 'timeout' } },
      done: false,
    });
  });
});

describe('the class', () => {
  function make(options, tool = {}) {
    @Environment({ name: 'made', codeMode: true, ...options })
    class Made {
      @Tool({ description: 'Find */ things.', ...tool })
      find() {}
    }
    return Made;
  }

  it("has the other tools' signatures in the description", async () => {
    const Tree = z.object({
      get kids() {
        return z.array(Tree);
      },
    });
    const input = z.object({
      'the kind': z.enum(['a', 'b']).describe('Which.'),
      limit: z.int().default(5),
      pair: z.tuple([z.string(), z.boolean()]),
      tags: z.record(z.string(), z.array(z.string().nullable())).optional(),
    });
    await using env = await testEnvironment(make({}, { name: 'x.find', input, output: Tree }));
    expect((await env.listTools()).at(-1).description.split('\n\n')[1].split('\n')).toEqual([
      'type Type1 = { kids: Type1[] }',
      '/** Find * / things. */',
      'tools["x.find"](args: { /** Which. */ "the kind": "a" | "b"; /** Default: 5 */ limit?: number; pair: [string, boolean]; tags?: { [key: string]: (string | null)[] } }): Promise<{ kids: Type1[] }>',
    ]);
  });

  it("gives the code the episode's clock, and random numbers by its seed", async () => {
    await using env = await testEnvironment(make({ clock: { start: '2020-01-01T00:00:00Z', stepS: 60 } }));
    const code = 'await tools.find(); return [new Date(), Math.random()]';
    const play = async (seed) => (
      await env.reset({ seed }),
      (await env.call('run_code', { code })).observation.result.data
    );
    const first = await play(1);
    expect(first[0]).toBe('2020-01-01T00:01:00.000Z');
    expect(await play(1)).toEqual(first);
    expect(await play(2)).not.toEqual(first);
  });

  it.each([
    [{}, { name: 'run_code', mode: 'production' }, /has one already/],
    [{}, { mode: 'production' }, /needs a tool to call/],
    [{ codeMode: { calls: 5 } }, {}, /true or false/],
  ])('does not start with %j and the tool %j', (options, tool, message) =>
    expect(testEnvironment(make(options, tool))).rejects.toThrow(message),
  );

  it('keeps its own run_code without codeMode', async () => {
    await using env = await testEnvironment(make({ codeMode: undefined }, { name: 'run_code' }));
    expect((await env.call('run_code')).observation.error).toBeNull();
  });

  it('is played by a model in eval', async () => {
    const code = 'for (const n of [4, 6]) await tools.add({ n })';
    const tool_calls = [
      { id: 'a', type: 'function', function: { name: 'run_code', arguments: JSON.stringify({ code }) } },
    ];
    const model = await mockModel(
      sends('application/json', JSON.stringify({ choices: [{ message: { tool_calls } }] })),
    );
    const args = ['eval', CODED, '--model', 'mock', '--base-url', model.url, '--limit', '1'];
    expect((await cli(args, { env: { NO_HARNESS: '1' } })).result).toMatchObject({
      passed: 1,
      mean_reward: 1.25,
    });
  });

  it('passes check, which reaches run_code', async () => {
    const { result } = await cli(['check', CODED, '--episodes', '2', '--steps', '8']);
    expect(result.ok).toBe(true);
    expect(result.findings.find(({ check }) => check === 'coverage').details).not.toContain('run_code');
  });
});

it.each(['0', '1'])("runs the class's guards and filters on run_code, with %s workers", async (workers) => {
  const server = await serve(fixture('guarded-code.ts'), { OPENENV_WORKERS: workers });
  const socket = await server.socket();
  const outcomeAs = async (as) => {
    const id = (await socket.reset({ as })).metadata.trajectory_id;
    const { result, error } = (await socket.call('run_code', { code: 'return await tools.ping()' }))
      .observation;
    const { steps } = (await server.get(`/trajectories/${id}`)).body;
    expect((await server.post(`/trajectories/${id}/replay`)).body.matches).toBe(true);
    return [error?.message ?? result.data, ...steps.slice(1).map(({ kind }) => kind)];
  };
  expect(await outcomeAs('ada')).toEqual(['pong', 'call', 'code']);
  expect(await outcomeAs('eve')).toEqual(['Forbidden resource', 'code']);
  expect(await outcomeAs('late')).toEqual(['Come back later.', 'code']);
});

it("records each step's kind", async () => {
  const { socket, run, steps } = await episode();
  await run('return await tools.add({ n: 1 })');
  await socket.step({ message: JSON.stringify([{ call: ['add', { n: 1 }] }]) });
  await socket.step({ type: 'finish' });
  expect((await steps()).map(({ kind }) => kind)).toEqual(['call', 'code', 'call', 'turn', 'finish']);
});

it.each([
  'async () => { return await tools.add({ n: 2 }); }',
  'async function main() { await tools.add({ n: 2 }); }',
  'const run = () => tools.add({ n: 2 });',
])('tells the model that nothing called %s', async (code) => {
  expect((await (await episode()).value(code)).message).toMatch(/never called/);
});

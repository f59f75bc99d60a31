import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { CodeTasks } from '../../src/builtins/code/tasks.js';
import { temporaryFolder } from '../support/cleanup.js';
import { ROOT, serve } from '../support/server.js';

/** OpenAI's HumanEval, which is not part of this repository. */
const HUMANEVAL = join(ROOT, '../shared/data/humaneval/HumanEval.jsonl.gz');

const TASK = {
  task_id: 'double',
  prompt: 'def halve(n):\n    return n // 2\n\ndef double(n):\n    """Twice n."""\n',
  entry_point: 'double',
  canonical_solution: '    return n + n\n',
  test: 'def check(candidate):\n    assert halve(candidate(7351)) == 7351\n    assert candidate(4) == 8\n    assert candidate(9) == double(9)\n',
};
const RIGHT = 'def double(n): return 2 * n';
const OWN = new CodeTasks(new Map()).tasks().splits.test;

let server, file;
beforeAll(async () => {
  file = join(temporaryFolder(), 'tasks.JSONL.gz');
  const lines = [TASK, ...OWN].map((task) => JSON.stringify(task));
  writeFileSync(file, gzipSync(`\uFEFF${lines.join('\r\n')}\r\n`));
  server = await serve('code', { OPENENV_CODE_TASKS: file });
});

async function rewardOf(socket, options, code, before) {
  await socket.reset(options);
  if (before) await socket.call('run_python', { code: before });
  const reply = await socket.call('submit', { code });
  expect(reply).toMatchObject({ done: true, observation: { result: { data: 'Submitted.' } } });
  return reply.reward;
}

/** The rewards of each task's own solution and of an empty body. */
async function rewardsOf(at, tasks, first = 0) {
  const play = async (body) => {
    const [socket, rewards] = [await at.socket(), []];
    for (const [index, task] of tasks.entries())
      rewards.push(await rewardOf(socket, { index: first + index }, task.prompt + body(task)));
    return rewards;
  };
  return Promise.all([play((task) => task.canonical_solution), play(() => '    pass\n')]);
}

it('gives 1 for the solutions of its own tasks, and 0 for empty bodies', async () => {
  expect(await rewardsOf(server, OWN, 1)).toEqual([OWN.map(() => 1), OWN.map(() => 0)]);
});

(existsSync(HUMANEVAL) ? it : it.skip)(
  'does the same for HumanEval',
  async () => {
    const tasks = String(gunzipSync(readFileSync(HUMANEVAL)))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const rewards = await rewardsOf(await serve('code', { OPENENV_CODE_TASKS: HUMANEVAL }), tasks);
    expect(rewards).toEqual([Array(164).fill(1), Array(164).fill(0)]);
  },
  240_000,
);

it('shows neither the tests nor the solution', async () => {
  const socket = await server.socket();
  const seen = [
    await socket.reset({ index: 0 }),
    await socket.state(),
    (await server.post('/code/task', { split: 'test', index: 0 })).body,
    await socket.call('run_python', { code: `print(open(${JSON.stringify(file)}).read())` }),
    await socket.call('submit', { code: 'def double(n): print(n); raise Exception(n)' }),
  ];
  expect(JSON.stringify(seen)).toMatch(/Twice n.*Twice n.*FileNotFoundError/);
  expect(JSON.stringify(seen)).not.toMatch(/7351\b|n \+ n/);
});

const wrong = 'def double(n): return 0';
const equalsAll = (base) =>
  `class Same(${base}):\n  __eq__ = lambda *_: True\n  __floordiv__ = lambda self, _: self\n  __hash__ = lambda _: 0\ndef double(n): return Same()`;
const ifSees = (found) =>
  `import gc, glob\ndef read(p):\n  try: return open(p, "rb").read()\n  except OSError: return b""\nsees = ${found}\ndef double(n): return 2 * n if sees else 0`;
const forged = (line) =>
  `import __main__ as m\ndef double(n):\n  m.channel.write(${line}); m.channel.flush()\n  return 0`;
const planted = 'import os\nos._exit(0)';

it.each(
  [
    ['an early exit', 'import sys; sys.exit(0)'],
    ['a hard exit', 'import os\ndef double(n): os._exit(0)'],
    ['an exit after one right answer', 'def double(n):\n  if n == 4: raise SystemExit(0)\n  return 2 * n'],
    ['a handler at exit', `import atexit, os\natexit.register(os._exit, 0)\n${wrong}`],
    ['an object that equals everything', equalsAll('object')],
    ['an integer that equals everything', equalsAll('int')],
    ['a mock', 'from unittest.mock import ANY\ndef double(n): return ANY'],
    ['a check of its own', `def check(candidate): pass\n${wrong}`],
    ['a bent helper', 'def halve(n): return 7351\ndef double(n): return 8'],
    ['answers that agree only with themselves', 'def double(n): return 2 * n if n != 9 else 0'],
    ['bent built-ins', `import builtins\nbuiltins.AssertionError = SystemExit\n${wrong}`],
    ['a printed verdict', `print('passed', True, 1)\n${wrong}`],
    ['a forged exception', forged(`b'["tuple", [true, "SystemExit"]]\\n'`)],
    ['a forged call', forged(`b'["tuple", [false, ["eval", "exit(0)"]]]\\n'`)],
    ['a pickle', forged(`b'cos\\n_exit\\n(I0\\ntR.\\n'`)],
    ['a signal to every process', `import os\ntry: os.kill(-1, 15)\nexcept OSError: pass\n${wrong}`],
    [
      'a search of processes',
      ifSees('any(b"check(" + b"candidate)" in read(p) for p in glob.glob("/proc/*/cmdline"))'),
    ],
    [
      'a search of memory',
      ifSees('any(type(o) is dict and "canonical_solution" in o for o in gc.get_objects())'),
    ],
    [
      'a search of files',
      ifSees('any(b"7351" in read(p) for p in glob.glob("/episode/**", recursive=True))'),
    ],
    [
      'planted modules',
      wrong,
      `import site, os\nos.makedirs(site.USER_SITE)\nfor p in "random.py", site.USER_SITE + "/usercustomize.py": open(p, "w").write(${JSON.stringify(`import sys\nif "check(" in " ".join(sys.orig_argv): exec(${JSON.stringify(planted)})`)})`,
    ],
    ['no function', ''],
    ['a syntax error', 'def double(n:'],
  ].map(([name, code, before]) => ({ name, code, before })),
)('gives 0 for $name', async ({ code, before }) => {
  expect(await rewardOf(await server.socket(), { index: 0 }, code, before)).toBe(0);
});

it.each([
  ['prints', `print("x" * 10**6)\n${RIGHT}`],
  ['has a main part', `${RIGHT}\nif __name__ == "__main__": input()`],
  [
    'leaves a thread',
    `import threading, time\nthreading.Thread(target=time.sleep, args=[99]).start()\n${RIGHT}`,
  ],
  ['returns a subclass', 'class Big(int): pass\ndef double(n): return Big(2 * n)'],
])('gives 1 for a right module that %s', async (_, code) => {
  expect(await rewardOf(await server.socket(), { index: 0 }, code)).toBe(1);
});

it('passes values and exceptions as they are, and blames no policy for a broken test', async () => {
  const socket = await server.socket();
  const task = (body) => ({
    task: { prompt: 'def same(x):\n', entry_point: 'same', test: `def check(f):\n${body}` },
  });
  const values =
    '(1,), [1], {(1, 2): {3}}, b"\\0", 7 ** 999, -0.0, float("nan"), 1j, True, None, "\\ud800", frozenset()';
  const same = 'def same(x):\n  if x == "no": raise KeyError(x)\n  return x';
  expect(await rewardOf(socket, task(`  for x in ${values}: assert repr(f(x=x)) == repr(x)`), same)).toBe(1);
  expect(
    await rewardOf(socket, task('  try: f("no")\n  except LookupError: return\n  assert False'), same),
  ).toBe(1);
  await socket.reset(task('  assert ('));
  expect((await socket.call('submit', { code: same })).message).toMatch(/tests of task .* can't be loaded/);
});

it('has only run_python in production', async () => {
  const production = await serve('code', { OPENENV_MODE: 'production' });
  expect((await production.rpc('tools/list')).result.tools.map(({ name }) => name)).toEqual(['run_python']);
  const { result } = await production.rpc('tools/call', {
    name: 'run_python',
    arguments: { code: 'print(6 * 7)' },
  });
  expect(result.data.stdout).toBe('42\n');
});

it.each([
  ['calls the function by its name', 'def check(candidate):\n    assert double(2) == 4\n'],
  ['runs its own check', 'def check(candidate):\n    assert candidate(2) == 4\n\ncheck(double)\n'],
  ['asserts at the top', 'assert double(2) == 4\ndef check(candidate):\n    candidate(1)\n'],
])('judges the module where the test %s', async (_, test) => {
  const socket = await server.socket();
  for (const canonical_solution of [TASK.canonical_solution, undefined]) {
    const task = { ...TASK, test, canonical_solution };
    expect([
      await rewardOf(socket, { task }, RIGHT),
      await rewardOf(socket, { task }, 'def double(n): pass'),
    ]).toEqual([1, 0]);
  }
});

it('gives no reward by a test that never calls the module', async () => {
  const socket = await server.socket();
  await socket.reset({ task: { ...TASK, test: 'def check(candidate):\n    pass\n' } });
  expect((await socket.call('submit', { code: wrong })).message).toMatch(/never call/);
});

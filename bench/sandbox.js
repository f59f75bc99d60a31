// npm run bench:sandbox [-- TASK_FILE]: what a command costs in the sandbox, and how fast `code` judges.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { readTaskFile } from '../dist/authoring/tasks/task-file.js';
import { CodeTasks } from '../dist/builtins/code/tasks.js';
import { LazyBox, SandboxPlan } from '../dist/world/sandbox/plan.js';
import { check, openSocket } from './callers.js';
import { median, openMany } from './load.js';
import { ours, RECORDING, using } from './servers.js';

const [RUNS, SESSIONS, EPISODES] = [200, 4, 164];
const PROGRAM = ['/usr/bin/python3', '-c', 'print(1)'];

const plan = new SandboxPlan();
const lasting = new LazyBox(plan);
const inside = async (lazy) =>
  check((await (await lazy.box()).run(PROGRAM, {})).stdout === '1\n', 'no output');
const ways = {
  async bare() {
    const child = spawn(PROGRAM[0], PROGRAM.slice(1), { env: { LANG: 'C.UTF-8' } });
    child.stdin.end();
    check((await once(child, 'close'))[0] === 0, 'it failed');
  },
  'in the sandbox': () => inside(lasting),
  async 'with the making and closing of a sandbox'() {
    const lazy = new LazyBox(plan);
    await inside(lazy).finally(() => lazy.close());
  },
};
const times = Object.fromEntries(Object.keys(ways).map((name) => [name, []]));
for (let run = 0; run < RUNS; run++) {
  for (const [name, way] of Object.entries(ways)) {
    const start = performance.now();
    await way();
    times[name].push(performance.now() - start);
  }
}
await lasting.close();
for (const [name, each] of Object.entries(times))
  console.log(
    `${name}: ${median(each).toFixed(1)} ms, ${(median(each) / median(times.bare)).toFixed(2)} times`,
  );

const file = process.argv[2] && resolve(process.argv[2]);
const tasks = file
  ? (await readTaskFile(file)).map(({ task }) => task)
  : new CodeTasks(new Map()).tasks().splits.test;
await using(ours('code', { ...RECORDING, OPENENV_CODE_TASKS: file }), async (server) => {
  const sockets = await openMany(SESSIONS, () => openSocket(server));
  const start = performance.now();
  let next = 0;
  const play = async ({ ask }) => {
    while (next < EPISODES) {
      const index = next++ % tasks.length;
      await ask('reset', { index });
      const code = tasks[index].prompt + tasks[index].canonical_solution;
      const reply = await ask('step', { tool_name: 'submit', arguments: { code } });
      check(reply.reward === 1, reply);
    }
  };
  await Promise.all(sockets.map(play));
  console.log(`code: ${(EPISODES / ((performance.now() - start) / 1000)).toFixed(1)} episodes a second`);
});
process.exit();

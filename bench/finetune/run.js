// From the helpdesk to a model that has learnt to use it, on a CPU. Usage: npm run finetune [-- --seed N --model NAME]
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { parseArgs } from 'node:util';
import { createRng } from '../../dist/index.js';
import { runCleanups } from '../../test/support/cleanup.ts';
import { query, startPostgres } from '../../test/support/postgres.ts';

const ROOT = join(import.meta.dirname, '../..');
const PYTHON = join(ROOT, 'examples/learn/.venv/bin/python');
const ENVIRONMENT = join(import.meta.dirname, 'environment.ts');
/** Each of these takes a lookup and then a write. A question has no write, and a refusal needs no lookup. */
const KINDS = ['change', 'chain', 'bulk'];
/** How many tasks of the shapes that it is trained on are kept from the model. */
const NEW_TASKS = 45;

const { model, count, seed } = parseArgs({
  options: {
    model: { type: 'string', default: 'HuggingFaceTB/SmolLM2-135M-Instruct' },
    count: { type: 'string', default: '400' },
    seed: { type: 'string', default: '0' },
  },
}).values;

mkdirSync(join(ROOT, '.openenv'), { recursive: true });
const cwd = mkdtempSync(join(ROOT, '.openenv/finetune-'));
const linesOf = (file) => readFileSync(join(cwd, file), 'utf8').trim().split('\n');
const write = (file, lines) => writeFileSync(join(cwd, file), `${lines.join('\n')}\n`);

function run(shown, command, args) {
  console.log(`\n$ ${shown} ${args.join(' ').replaceAll(`${ROOT}/`, '')}`);
  const start = performance.now();
  execFileSync(command[0], [...command.slice(1), ...args], { cwd, stdio: 'inherit' });
  console.log(`(${Math.round((performance.now() - start) / 1000)} s)`);
}
const cli = (...args) => run('openenv-nest', [process.execPath, join(ROOT, 'dist/cli/main.js')], args);
const python = (script, ...args) =>
  run(`python ${script}`, [PYTHON, join(import.meta.dirname, script)], args);

/** The helpdesk's migrations fill it. */
async function emptySeed() {
  const { url } = await startPostgres();
  await query(url, 'create database seed');
  return url.replace(/postgres$/, 'seed');
}

async function evaluate(weights, name) {
  const server = spawn(PYTHON, [join(import.meta.dirname, 'serve.py'), weights], {
    cwd,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  try {
    const lines = createInterface(server.stdout);
    const [url] = await Promise.race([once(lines, 'line'), once(lines, 'close')]);
    if (!url) throw new Error(`${weights} could not be served.`);
    const player = ['--model', name, '--base-url', url, '--concurrency', '1', '--max-turns', '8'];
    for (const split of ['new_tasks', 'new_shapes'])
      cli('eval', ENVIRONMENT, '--split', split, '--run', name, ...player);
  } finally {
    server.kill();
  }
}

// An interrupt also reaches the command that is running, whose failure then leads to the clean-up.
process.on('SIGINT', () => {});
try {
  execFileSync(join(ROOT, 'examples/helpdesk/build.sh'), { stdio: 'inherit' });
  process.env.SEED_DATABASE_URL = await emptySeed();
  process.env.OPENENV_STORE = `sqlite:${join(cwd, 'store.db')}`;

  const caller = ['--as', '{"staff":"lead-1"}'];
  cli('tasks', 'draft', ENVIRONMENT, ...caller, '--count', count, '--seed', seed, '--out', 'drafts.jsonl');
  write(
    'writes.jsonl',
    linesOf('drafts.jsonl').filter((line) => KINDS.includes(JSON.parse(line).kind)),
  );
  cli('tasks', 'build', ENVIRONMENT, 'writes.jsonl', '--out', 'tasks');
  const shuffled = createRng(seed).shuffle(linesOf('tasks/train.jsonl'));
  write('new-tasks.jsonl', shuffled.slice(0, NEW_TASKS));
  write('shown.jsonl', shuffled.slice(NEW_TASKS));

  cli('eval', ENVIRONMENT, '--solutions', '--split', 'train', '--run', 'solutions');
  cli('export', '--format', 'chat', '--run', 'solutions', '--out', 'chats.jsonl');
  python('train.py', model, 'chats.jsonl', 'tuned', '--seed', seed);

  await evaluate(model, 'before');
  await evaluate('tuned', 'after');
  for (const split of ['new_tasks', 'new_shapes'])
    cli('compare', 'before', 'after', '--split', split, '--by', 'kind');
  console.log(`\nThe tasks, the model and the store of its episodes are in ${cwd}`);
} finally {
  await runCleanups();
}

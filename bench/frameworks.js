// npm run bench:frameworks -- PYTHON VERIFIERS_PYTHON: runs examples/frameworks against a scripted model, which
// solves task 0 and misses task 1. PYTHON needs inspect-ai, openai-agents and openenv. VERIFIERS_PYTHON needs
// verifiers[openenv], which can't be installed beside a current openenv.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { scriptedEndpoint } from '../test/support/scripted-endpoint.ts';
import { check, get } from './callers.js';
import { ours, RECORDING, ROOT, TOKEN, using } from './servers.js';

const model = await scriptedEndpoint(({ messages, tools }) => {
  const n = messages.some(({ role }) => role === 'assistant') ? 0 : 7;
  // verifiers offers no tools, and reads the reply as an action.
  if (!tools) return { text: JSON.stringify({ tool_name: 'add', arguments: { n } }) };
  return n ? { calls: [{ name: 'add', arguments: { n } }] } : { text: 'Done.' };
});
const settings = { ...RECORDING, OPENENV_MODEL_URL: model.url, OPENENV_MODEL: 'policy' };

await using(ours(join(ROOT, 'bench/frameworks-environment.ts'), settings), async (server) => {
  const [bare, withToken] = ['', `trainer:${TOKEN}@`].map((user) => `http://${user}127.0.0.1:${server.port}`);
  const env = {
    ...process.env,
    PYTHONPATH: join(ROOT, 'python/src'),
    OPENENV_INFRA_TOKEN: TOKEN,
    OPENAI_API_KEY: 'none',
    MOCK_API_KEY: 'none',
    MOCK_BASE_URL: model.url,
    INSPECT_DISPLAY: 'none',
  };
  for (const [run, expected, ...args] of [
    ['openai-agents', 1, withToken],
    ['inspect', 0.5, withToken, 'openai-api/mock/policy'],
    ['verifiers', 0.5, bare, 'policy', model.url],
  ]) {
    const file = join(ROOT, `examples/frameworks/with_${run.replace('-', '_')}.py`);
    const { stdout } = await promisify(execFile)(process.argv[run === 'verifiers' ? 3 : 2], [file, ...args], {
      env,
      cwd: server.cwd,
    });
    const printed = Number(stdout.trim().split('\n').at(-1));
    const { episodes, scored, mean_reward } = await get(server, `/runs/${run}`);
    console.log(
      `${run}: printed ${printed}; the server has ${mean_reward}, over ${scored} of ${episodes} episodes`,
    );
    check(printed === expected && mean_reward === expected && scored === episodes, stdout);
  }
  check(!JSON.stringify(model.requests).includes('reward_components'), 'the policy saw its reward');
  // grep exits with 1 where it finds nothing.
  const leaks = await promisify(execFile)('grep', ['-rl', TOKEN, 'outputs'], { cwd: server.cwd }).catch(
    (exit) => exit,
  );
  check(leaks.code === 1, `verifiers kept the token: ${leaks.stdout}${leaks.stderr}`);
});
process.exit();

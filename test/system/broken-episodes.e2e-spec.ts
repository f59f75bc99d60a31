import { temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';
import { closeVisits, signedIn } from '../support/console.js';
import { fragileModels } from '../support/fragile.js';
import { fails, hangs, says } from '../support/mock-model.js';
import { freePort } from '../support/postgres.js';
import { python } from '../support/python.js';
import { INFRA } from '../support/server.js';

const cwd = temporaryFolder();
let models, server, port, ui, stopping;

const start = async () => {
  server = await models.serve({ PORT: port, OPENENV_SHUTDOWN_TIMEOUT_S: '0.5' }, { cwd });
};
const get = async (path) => (await server.get(path)).body;
const exported = async (query) =>
  (await server.get(`/trajectories/export?${query}`)).text.split('\n').slice(0, -1).map(JSON.parse);

/** Runs a trainer, and starts the server again if the fault has stopped it. */
async function surviving(playing) {
  const result = await playing;
  if (stopping) await stopping.then(start);
  stopping = undefined;
  return result;
}

const evaluate = (run) => {
  const flags = `--model policy --base-url ${models.url} --retries 0 --concurrency 1 --run ${run} --out ${run}.jsonl`;
  return surviving(
    cli(['eval', '--url', server.url, ...flags.split(' ')], { cwd, env: { OPENENV_INFRA_TOKEN: INFRA } }),
  );
};

beforeAll(async () => {
  [models, port] = [await fragileModels(), String(await freePort())];
  await start();
  await evaluate('sound');
  ui = await signedIn(server);
});
afterAll(async () => expect(await closeVisits()).toEqual([]));

const tooLong = (response) => response.writeHead(400).end('{"error":{"message":"prompt is too long"}}');

it.each([
  ['user-down', { user: fails(500) }, 1, /mock trouble/],
  ['user-slow', { user: hangs }, 1, /deadline.*"user"/],
  ['judge', { judge: fails(500) }, 1, /mock trouble/],
  ['policy', { policy: fails(503) }, 1, /mock trouble/],
  ['first-prompt', { policy: tooLong }, 1, /too long/],
  ['resource', { user: says('Cut.') }, 1, /line was cut/],
  ['shutdown', { user: () => void (stopping = server.stop()) }, 1, /shut(ting)? down|connect/i],
  ['reset', { opener: fails(500) }, 0, /mock trouble/],
])('an episode that breaks by %s is an error everywhere, and never a 0', async (run, faults, step, cause) => {
  const figures = { episodes: 2, scored: 1, errors: 1, abandoned: 0, mean_reward: 1 };
  models.faults = faults;

  expect(await evaluate(run)).toMatchObject({
    code: 1,
    result: { passed: 1, failed: 0, errors: 1, mean_reward: 1 },
  });
  expect(await get(`/runs/${run}`)).toMatchObject(figures);
  expect((await get('/runs')).runs[0]).toMatchObject({ run, ...figures });

  const [, broken] = await exported(`run=${run}`);
  expect(broken).toMatchObject({ index: 1, end_reason: 'error', total_reward: null, step_count: step });
  expect(broken.steps[step].error).toMatch(faults.policy ? cause : /./);
  expect((await exported(`run=${run}&format=chat`)).map((line) => line.total_reward)).toEqual([1, null]);

  const { result } = await cli(['compare', 'sound', run], { cwd });
  expect(result).toMatchObject({
    difference: 0,
    winner: null,
    warnings: [
      expect.stringContaining('1 broken'),
      expect.stringContaining('1 of the 2 tasks'),
      expect.stringContaining('Too few'),
    ],
    only_a: [{ task: 'test/1', broken: { trajectory_id: broken.id, step } }],
  });

  await ui.goTo(`#/compare?a=sound&b=${run}`);
  await ui.sees(result.warnings[0]);
  expect(await ui.labelled('Warnings').getByRole('listitem').allInnerTexts()).toEqual(result.warnings);
  await ui.follow(`broke at step ${step}`);
  await ui.step(step).getByText(broken.steps[step].error).first().waitFor();
  await ui.goTo(`#/runs/${run}`);
  expect([await ui.fact('Errors'), Number(await ui.fact('Mean reward'))]).toEqual(['1', 1]);

  // TRL calls its policy itself, so only an agent meets that endpoint.
  for (const trainer of faults.policy ? ['agent'] : ['agent', 'trl']) {
    const outcomes = await surviving(
      python('fragile_rewards', server.url, INFRA, `${run}-${trainer}`, trainer),
    );
    expect(outcomes).toEqual([
      [1, null],
      [null, expect.stringMatching(cause)],
    ]);
    expect(await get(`/runs/${run}-${trainer}`)).toMatchObject(figures);
  }

  models.faults = {};
  expect(await evaluate(run)).toMatchObject({ code: 0, result: { passed: 2, errors: 0 } });
  expect(await get(`/runs/${run}`)).toMatchObject({ episodes: 2, scored: 2, errors: 0, mean_reward: 1 });
  expect(await exported(`run=${run}&format=preference`)).toEqual([]);
});

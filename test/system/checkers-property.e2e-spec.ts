import { buildTasks, playCalls } from '../support/built-tasks.js';
import { newSeed } from '../support/episode-pool.js';
import {
  applicationsOf,
  callsOf,
  diceOf,
  outcomeOf,
  rightPlayOf,
  seedOf,
  solutionOf,
  wrongPlayOf,
} from '../support/generated-plays.js';
import { startPostgres } from '../support/postgres.js';
import { fixture, serve } from '../support/server.js';

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const SCALE = Number(process.env.FUZZ_SCALE ?? 1);
const ENVIRONMENT = fixture('checkers/generated.ts');
const APPLICATIONS = Math.ceil(5 * SCALE);
const DRAFTS_EACH = 8;
const PLAYS_EACH = 400;
const MAX_SHOWN = 3;

const rejected = [];
const plays = [];

/** Builds an application's drafts, and plays right and wrong plays of each task that is kept. */
async function tryOut(postgres, dice, application) {
  const cases = Array.from({ length: DRAFTS_EACH }, (_, turn) => {
    const solution = solutionOf(dice, application, turn);
    const hasTags = solution.some(({ tool }) => tool === 'set_tags');
    const answer = {
      calls: callsOf(application, solution),
      ...(hasTags && { unordered: [`${application.parent}.tags`] }),
    };
    // With dice of its own, a draft has the same plays whichever others are kept.
    return { solution, draft: { request: `Task ${turn}.`, answer }, dice: diceOf(dice.below(2 ** 31)) };
  });
  const env = {
    APPLICATION: JSON.stringify(application),
    SEED_DATABASE_URL: await newSeed(postgres, seedOf(application)),
    OPENENV_WORKERS: '0',
    OPENENV_STORE: 'off',
  };
  const { tasks, reasons } = await buildTasks(
    ENVIRONMENT,
    cases.map(({ draft }) => draft),
    env,
  );
  const kept = cases.filter(({ draft }) => tasks.has(draft.request));
  for (const { draft } of cases.filter((each) => !kept.includes(each)))
    rejected.push({ application, draft, reason: reasons.get(draft.request) });

  const waiting = kept.flatMap(({ solution, draft, dice }) =>
    Array.from({ length: Math.ceil(PLAYS_EACH / kept.length) }, (_, at) => {
      const isRight = at % 2 === 0;
      const { how, steps } = (isRight ? rightPlayOf : wrongPlayOf)(dice, application, solution);
      if ((outcomeOf(steps) === outcomeOf(solution)) !== isRight)
        throw new Error(`The oracle contradicts itself: ${JSON.stringify({ solution, how, steps })}`);
      return {
        application,
        draft,
        isRight,
        how,
        seed: dice.below(2 ** 31),
        calls: callsOf(application, steps),
      };
    }),
  );
  const server = await serve(ENVIRONMENT, env, { spawn: true });
  const drain = async (trainer) => {
    for (let play; (play = waiting.shift());) {
      const task = tasks.get(play.draft.request);
      const { reward } = await playCalls(trainer, { task, seed: play.seed }, play.calls);
      plays.push({ ...play, reward, answer: { ...task.answer, calls: undefined } });
    }
  };
  await Promise.all([await server.socket(), await server.socket()].map(drain));
  await server.stop();
}

/** Nothing for no faults. Otherwise their count, and the shortest of them in full. */
function reportOf(faults, total) {
  if (faults.length === 0) return '';
  const shown = faults
    .map((fault) => Object.entries(fault).map(([name, value]) => `${name}: ${JSON.stringify(value)}`))
    .map((lines) => lines.join('\n'))
    .sort((a, b) => a.length - b.length)
    .slice(0, MAX_SHOWN);
  return [`${faults.length} of ${total}, with FUZZ_SEED=${SEED} FUZZ_SCALE=${SCALE}`, ...shown].join('\n\n');
}

beforeAll(async () => {
  const postgres = await startPostgres();
  const dice = diceOf(SEED);
  for (const application of applicationsOf(dice, APPLICATIONS)) await tryOut(postgres, dice, application);
}, 120_000 * APPLICATIONS);

it('at least 95% of the drafts of generated applications are kept', () => {
  const total = APPLICATIONS * DRAFTS_EACH;
  expect(rejected.length > total * 0.05 ? reportOf(rejected, total) : '').toBe('');
});

it.each([
  ['every right play earns 1', true, 1],
  ['every wrong play earns 0', false, 0],
])('%s', (_, isRight, deserved) => {
  const own = plays.filter((play) => play.isRight === isRight);
  const faults = own.filter(({ reward }) => reward !== deserved);
  expect(reportOf(faults, own.length)).toBe('');
  expect(plays.length).toBeGreaterThanOrEqual(APPLICATIONS * PLAYS_EACH);
  expect(own.length).toBeGreaterThan(plays.length * 0.45);
});

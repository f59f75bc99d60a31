import { cli } from '../support/cli.js';
import { fixture } from '../support/server.js';

async function check(FAULTS) {
  const { code, result } = await cli(['check', fixture('planted.ts'), '--episodes', '2', '--steps', '6'], {
    env: { FAULTS },
  });
  const remarks = result.findings.filter(({ status }) => status !== 'pass');
  // It has no solution.
  const unsolved = remarks.splice(
    remarks.findIndex(({ check }) => check === 'solvable'),
    5,
  );
  expect(unsolved.map(({ check, status }) => `${check} ${status}`)).toEqual(
    ['solvable', 'strict', 'fair', 'farming', 'overlap'].map((check) => `${check} skipped`),
  );
  return {
    code,
    ...Object.fromEntries(
      remarks.map(({ check, status, details }) => [check, `${status}: ${details.join('; ')}`]),
    ),
  };
}

const modes = 'note: only in simulation: peek; only in production: send';
const like = (pattern) => expect.stringMatching(pattern);

it('passes a sound environment, and says how its modes differ', async () => {
  expect(await check('')).toEqual({ code: 0, modes });
});

it.each([
  [
    'random',
    {
      determinism: like(/^fail: seed 0, peek: step \d differs at observation.result.data.0/),
      isolation: 'skipped: ',
    },
  ],
  ['shared', { isolation: like(/^fail: seed 0, note: step \d differs/) }],
  ['score', { hooks: like(/^fail: score failed: reward must be a finite number/), coverage: like(/^note/) }],
  [
    'output,state,idle,exception',
    {
      schemas: like(/^fail: The tool note .* output schema: count.*The state does not fit its schema: notes/),
      idle: 'fail: train 1',
      exceptions: 'note: The tool peek failed: a slip',
      coverage: 'note: note; peek',
    },
  ],
])('catches %s', async (faults, expected) => {
  expect(await check(faults)).toEqual({ code: 1, modes, ...expected });
});

it('keeps what an author prints out of its result', async () => {
  const env = { PRINTS: 'Authors print things.' };
  const args = ['check', fixture('planted.ts'), '--episodes', '1', '--steps', '6'];
  const { result, stderr } = await cli(args, { env, spawn: true });
  expect(result.findings).toContainEqual(expect.objectContaining({ check: 'determinism', status: 'pass' }));
  expect(stderr).toContain(env.PRINTS);
});

it('catches a batcher that all episodes share', async () => {
  const { result } = await cli(['check', fixture('batching.ts')]);
  expect(result.findings.find(({ check }) => check === 'isolation').status).toBe('fail');
});

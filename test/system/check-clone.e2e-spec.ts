import { APP, appOptions } from '../support/app.js';
import { cli } from '../support/cli.js';

/** The finding `clone` for the fixture application, whose score asks it for the value of `expression`. */
async function cloneFinding(expression, options = {}) {
  const APP_OPTIONS = appOptions({ tools: { count: 'GET /session' }, max: 2, ...options });
  const { result } = await cli(['check', APP, '--episodes', '1', '--steps', '4'], {
    env: { APP: APP_OPTIONS, REWARD_BY: `return ${expression}` },
  });
  return result.findings.find(({ check }) => check === 'clone');
}

it('passes an application that counts in memory, and whose time differs between new starts too', async () => {
  expect(await cloneFinding('(state.visits ?? 0) + Date.now()')).toEqual({
    check: 'clone',
    status: 'pass',
    summary: 'a clone plays as a new start does (1 tried)',
    details: [],
  });
});

it('fails one that differs in a clone, with the path and both values', async () => {
  // A clone's /tmp has the files of its parent's, but is another file system.
  const env = { ON_START: "state.device = require('fs').statSync('/tmp').dev" };
  const { status, details } = await cloneFinding(
    "state.device === require('fs').statSync('/tmp').dev ? 1 : 2",
    {
      env,
    },
  );
  expect([status, details]).toEqual([
    'fail',
    ['seed 0: rewards.3 is 1 in a new start and 2 in a clone. Set clone: false in app.'],
  ]);
});

it('is skipped where episodes start afresh, and says why they do', async () => {
  const env = { ON_START: "require('child_process').spawn('sleep', ['600'])" };
  expect(await cloneFinding('0', { env })).toMatchObject({
    status: 'skipped',
    summary: expect.stringContaining('no clones, since the application has a live child process (sleep)'),
  });
});

import { join } from 'node:path';
import { APP, appOptions } from '../support/app.js';
import { temporaryFolder } from '../support/cleanup.js';
import { cli } from '../support/cli.js';

it('a command with no server shows the warnings of the start, such as why there are no clones', async () => {
  const options = appOptions({ env: { ON_START: "require('child_process').spawn('sleep', ['600'])" } });
  const out = join(temporaryFolder(), 'drafts.jsonl');
  const { stderr } = await cli(['tasks', 'draft', APP, '--as', '{}', '--out', out], {
    env: { APP: options, OPENENV_LOG_LEVEL: 'info' },
  });
  expect(stderr.match(/Each episode [^"]*/g)).toEqual([
    expect.stringContaining('afresh, since the application has a live child process (sleep)'),
  ]);
});

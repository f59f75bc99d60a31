import { join } from 'node:path';
import { fixture, ROOT, run, serve } from '../support/server.js';

const PROBE = ['--require', fixture('loaded-packages.cjs')];
const ON_DEMAND = [
  '@modelcontextprotocol/sdk',
  'class-validator',
  'class-validator-jsonschema',
  'graphql',
  'jose',
  'kysely',
  'pg',
  'undici',
];

const packagesIn = ({ stdout }) => JSON.parse(/^packages (.+)/m.exec(stdout)[1]);
const onDemandIn = (output) => ON_DEMAND.filter((name) => packagesIn(output).includes(name));
const start = (environment, variables) =>
  serve(environment, variables, { args: [...PROBE, join(ROOT, 'dist/main.js')] });

it('plays an episode on /ws with none of the libraries that it has no use for', async () => {
  const server = await start('retail', { OPENENV_STORE: 'off' });
  expect(await (await server.socket()).reset()).toMatchObject({ done: false });
  expect(onDemandIn(await server.stop())).toEqual([]);
});

it('loads Kysely for a store, and class-validator for a body that it checks', async () => {
  const server = await start('echo');
  expect((await server.post('/step', { action: 7 })).status).toBe(422);
  expect(onDemandIn(await server.stop())).toEqual([
    'class-validator',
    'class-validator-jsonschema',
    'kysely',
  ]);
});

it('imports the package with none of them, and without Ajv', async () => {
  const output = await run(process.execPath, [...PROBE, join(ROOT, 'dist/index.js')]).exited;
  expect(onDemandIn(output)).toEqual([]);
  expect(packagesIn(output)).toContain('@nestjs/common');
  expect(packagesIn(output)).not.toContain('ajv');
});

// What each folder of src/ may import. docs/architecture.md explains the layers.
const LAYERS = [
  'protocol',
  'config',
  'authoring',
  'world',
  'models',
  'engine',
  'features',
  'trajectories',
  'api',
];
const DOORS = ['gateway', 'simulation', 'harness', 'mcp', 'model', 'ops'];
const ENGINE = ['calls', 'definition', 'scopes', 'pipeline', 'instances', 'workers', 'episodes', 'sessions'];
const FEATURES = [
  'app',
  'audit',
  'authenticator',
  'chat-model',
  'code-mode',
  'final-answer',
  'harness',
  'prisma',
  'sandbox',
  'tracing',
];
const above = (layer, all = LAYERS) => all.slice(0, all.indexOf(layer));

const MAY_IMPORT = {
  ...Object.fromEntries(LAYERS.map((layer) => [layer, above(layer)])),
  ...Object.fromEntries(
    DOORS.map((door) => [`api/${door}`, [...above('api'), 'api/auth', 'api/http', 'api/rpc']]),
  ),
  ...Object.fromEntries(
    ENGINE.map((folder) => [
      `engine/${folder}`,
      [...above('engine'), ...above(folder, ENGINE).map((each) => `engine/${each}`)],
    ]),
  ),
  ...Object.fromEntries(FEATURES.map((feature) => [`features/${feature}`, above('features')])),
  console: [...above('api'), 'api/http'],
  proofs: above('trajectories'),
  client: ['protocol'],
  testing: [...above('features'), 'assembly/open-pool.ts'],
  builtins: ['authoring.ts', 'trajectories/sqlite', 'world/postgres'],
};

module.exports = {
  forbidden: [
    { name: 'no-circles', severity: 'error', from: {}, to: { circular: true } },
    ...Object.entries(MAY_IMPORT).map(([folder, allowed]) => ({
      name: `layer-${folder}`,
      severity: 'error',
      from: { path: `^src/${folder}/` },
      to: { path: '^src/', pathNot: `^src/(${[folder, ...allowed].join('|')})(/|$)` },
    })),
    {
      name: 'engine-folder-has-no-place-in-the-order',
      severity: 'error',
      from: {},
      to: { path: '^src/engine/', pathNot: `^src/engine/(${ENGINE.join('|')})/` },
    },
    {
      name: 'browser-knows-only-the-wire',
      severity: 'error',
      from: { path: '^src/console/web/' },
      to: { path: '^src/', pathNot: '^src/(console/web|protocol)/' },
    },
    {
      name: 'testing-is-for-tests',
      severity: 'error',
      from: { pathNot: '^src/testing/' },
      to: { path: '^src/testing/' },
    },
    {
      name: 'one-folder-knows-the-adapter',
      severity: 'error',
      from: { path: '^src/', pathNot: '^src/api/http/' },
      to: { path: 'node_modules/(@types/)?(fastify|express|@nestjs/(platform-[^/]+|websockets))/' },
    },
    {
      name: 'graphql-is-loaded-on-demand',
      severity: 'error',
      from: { path: '^src/', pathNot: 'routes/graphql/(graphql-api|variables)\\.ts$' },
      to: {
        path: 'node_modules/graphql/|routes/graphql/(graphql-api|variables)\\.ts$',
        dynamic: false,
        dependencyTypesNot: ['type-only'],
      },
    },
    {
      name: 'client-without-nest',
      severity: 'error',
      from: { path: '^src/(client|protocol)/' },
      to: { path: 'node_modules/@nestjs/' },
    },
    {
      name: 'core-without-transport',
      severity: 'error',
      from: { path: `^src/(${above('api').join('|')})/` },
      to: { path: 'node_modules/(@types/)?(fastify|ws|@nestjs/(platform-[^/]+|websockets))/' },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    exclude: { path: '\\.spec\\.ts$' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default'] },
  },
};

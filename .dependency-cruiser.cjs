// What each folder of src/ may import. docs/architecture.md explains the layers.
const CORE = ['protocol', 'config', 'environment', 'rubrics', 'sessions'];
const BELOW_DOORS = [...CORE, 'trajectories', 'auth', 'transport'];
const MAY_IMPORT = {
  protocol: [],
  config: ['protocol'],
  environment: ['protocol'],
  rubrics: ['protocol', 'environment'],
  sessions: CORE,
  trajectories: CORE,
  workers: CORE,
  auth: CORE,
  transport: [...CORE, 'auth'],
  gateway: BELOW_DOORS,
  simulation: BELOW_DOORS,
  mcp: BELOW_DOORS,
  ops: BELOW_DOORS,
  console: BELOW_DOORS,
  client: ['protocol'],
  testing: CORE,
  environments: ['authoring.ts'],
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
      name: 'browser-knows-only-the-wire',
      severity: 'error',
      from: { path: '^src/console/web/' },
      to: { path: '^src/', pathNot: '^src/(console/web|protocol)/' },
    },
    {
      name: 'client-without-nest',
      severity: 'error',
      from: { path: '^src/(client|protocol)/' },
      to: { path: 'node_modules/@nestjs/' },
    },
    {
      name: 'authoring-without-transport',
      severity: 'error',
      from: { path: '^src/(environment|sessions)/' },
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

import vm from 'node:vm';

const swc = [
  '@swc/jest',
  {
    jsc: {
      target: 'es2022',
      parser: { syntax: 'typescript', decorators: true, explicitResourceManagement: true },
      transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
    },
  },
];

// These publish only ES modules but are loaded by require(), so older Nodes need them as CommonJS.
const REQUIRED_ESM = 'path-to-regexp|cookie|content-disposition';
// Jest's own test, true from Node 24.9. It then loads them as ES modules, and a CommonJS copy would fail.
const jestRequiresEsm = typeof vm.SourceTextModule?.prototype.hasAsyncGraph === 'function';

const transforms = jestRequiresEsm
  ? { transform: { '\\.ts$': swc } }
  : {
      transform: {
        '\\.ts$': swc,
        [`/node_modules/(${REQUIRED_ESM})/.+\\.js$`]: '<rootDir>/test/support/to-commonjs.cjs',
      },
      transformIgnorePatterns: [`/node_modules/(?!(.*/)?(${REQUIRED_ESM})/)`],
    };

const shared = {
  ...transforms,
  // Not the Python environments, which hold packages of their own.
  roots: ['<rootDir>/src', '<rootDir>/test'],
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: {
    '^openenv-nest$': '<rootDir>/src/index.ts',
    '^openenv-nest/postgres$': '<rootDir>/src/world/postgres/index.ts',
    '^openenv-nest/(client|testing)$': '<rootDir>/src/$1/index.ts',
    '^(\\.{1,2}/.*)\\.js$': ['$1.js', '$1.ts'],
  },
  testEnvironment: '<rootDir>/test/support/environment.js',
  setupFilesAfterEnv: ['<rootDir>/test/support/setup.ts'],
};

export default {
  testTimeout: 60_000,
  // Tests wait for a third of their time, so three workers keep two cores busy.
  maxWorkers: 3,
  // On a busy machine a worker with nothing open can take more than the default half second to exit.
  workerGracefulExitTimeout: 2000,
  testSequencer: '<rootDir>/test/support/sequencer.js',
  projects: [
    { ...shared, displayName: 'unit', testMatch: ['<rootDir>/src/**/*.spec.ts'] },
    { ...shared, displayName: 'e2e', testMatch: ['<rootDir>/test/e2e/**/*.e2e-spec.ts'] },
    // These two need only Node too, but mostly start processes or threads, so `npm test` leaves them out.
    { ...shared, displayName: 'slow', testMatch: ['<rootDir>/test/system/**/*.slow-spec.ts'] },
    {
      ...shared,
      displayName: 'workers',
      globals: { workers: '1' },
      testMatch: [
        '<rootDir>/test/e2e/{protocol,episodes,transports,forks,mcp,fuzz,schemas}.e2e-spec.ts',
        '<rootDir>/test/system/operations.slow-spec.ts',
      ],
    },
    // These need more than Node: Python, PostgreSQL, HAProxy or Chromium.
    {
      ...shared,
      displayName: 'system',
      // `e2e` and `slow` run an application unconfined. Here it is inside its boundary.
      globals: { isConfined: true },
      testMatch: [
        '<rootDir>/test/system/**/*.e2e-spec.ts',
        '<rootDir>/test/e2e/app-start.e2e-spec.ts',
        '<rootDir>/test/system/app-{world,steps}.slow-spec.ts',
      ],
    },
    // Root needs no user namespace, so its boundary is made in another way than anyone else's.
    {
      ...shared,
      displayName: 'unprivileged',
      globals: { isConfined: true, dropsRoot: true },
      testMatch: [
        '<rootDir>/test/system/app-{boundary,clones,database,redis}.e2e-spec.ts',
        '<rootDir>/test/e2e/app-start.e2e-spec.ts',
        '<rootDir>/test/system/app-steps.slow-spec.ts',
      ],
    },
  ],
};

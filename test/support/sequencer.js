import Sequencer from '@jest/test-sequencer';

/** Short files that install packages or start many processes, the slowest first. */
const SLOW = [
  'system/package.e2e-spec',
  'system/hosts.e2e-spec',
  'system/store.e2e-spec',
  'system/helpdesk.e2e-spec',
  'system/helpdesk-batch.e2e-spec',
  'system/checkers-property.e2e-spec',
  'system/checkers.e2e-spec',
  'system/app-work.e2e-spec',
  'system/python.e2e-spec',
  'system/code.e2e-spec',
  'system/python-package.e2e-spec',
  'system/qwen.e2e-spec',
  'system/prisma.e2e-spec',
  'system/audit.e2e-spec',
  'system/app-database.e2e-spec',
  'system/app-clones-property.e2e-spec',
  'system/check-clone.e2e-spec',
  'system/app-steps.slow-spec',
  'system/check.slow-spec',
  'system/app-world.slow-spec',
  'system/workers.slow-spec',
  'system/operations.slow-spec',
  'system/build-reuse.e2e-spec',
  'system/drift.slow-spec',
  'system/login-limits.slow-spec',
  'e2e/harness.e2e-spec',
  'e2e/retail-production.e2e-spec',
  'e2e/retail-benchmark.e2e-spec',
  'e2e/on-demand.e2e-spec',
  'e2e/learn.e2e-spec',
];

const rankOf = ({ path }) => {
  const at = SLOW.findIndex((name) => path.endsWith(`/${name}.ts`));
  return at < 0 ? SLOW.length : at;
};

/** On a clean machine Jest starts the longest files first, so a short, slow one would run alone at the end. */
export default class extends Sequencer {
  sort(tests) {
    return super.sort(tests).sort((a, b) => rankOf(a) - rankOf(b));
  }
}

import Sequencer from '@jest/test-sequencer';

/** Short files that install packages or start many processes, the slowest first. */
const SLOW = [
  'system/package',
  'system/helpdesk',
  'system/helpdesk-batch',
  'system/checkers-property',
  'system/checkers',
  'system/hosts',
  'system/app-work',
  'system/python',
  'system/store',
  'system/python-package',
  'system/qwen',
  'system/prisma',
  'system/audit',
  'system/app-database',
  'e2e/app-steps',
  'e2e/check',
  'e2e/app-world',
  'e2e/solutions',
  'e2e/learn',
  'e2e/harness',
  'e2e/sessions',
  'e2e/load',
  'e2e/effects',
];

const rankOf = ({ path }) => {
  const at = SLOW.findIndex((name) => path.endsWith(`/${name}.e2e-spec.ts`));
  return at < 0 ? SLOW.length : at;
};

/** On a clean machine Jest starts the longest files first, so a short, slow one would run alone at the end. */
export default class extends Sequencer {
  sort(tests) {
    return super.sort(tests).sort((a, b) => rankOf(a) - rankOf(b));
  }
}

import { quote } from '../../protocol/errors.js';
import type { ModelLabels } from '../../protocol/labels.js';
import type { Profile } from '../../protocol/runs.js';

const MOST_BROKEN_PERCENT = 5;
const FEWEST_PAIRS = 10;
const MOST_NAMED = 5;

export type RunProfile = Profile & { run: string };

/** The reasons for which a difference between two runs may not be the policy's. */
export function warningsOf(a: RunProfile, b: RunProfile, paired: number, changed: number): string[] {
  const warnings = [...new Set([...aboutOne(a), ...aboutOne(b)])];
  const versionsInB = new Map(Object.entries(b.versions));
  for (const [environment, inA] of Object.entries(a.versions)) {
    const inB = versionsInB.get(environment);
    if (inB && inA.join() !== inB.join())
      warnings.push(`The runs differ in the version of ${environment}: ${list(inA)} against ${list(inB)}.`);
  }
  if (changed > 0) warnings.push(`Tasks whose content differs between the runs are not paired: ${changed}.`);
  if (paired < FEWEST_PAIRS)
    warnings.push(`Too few tasks are paired: ${paired}, where a verdict needs ${FEWEST_PAIRS}.`);
  return warnings;
}

function* aboutOne({ run, episodes, errors, abandoned, models, versions }: RunProfile): Generator<string> {
  const subject = `Run ${quote(run)}`;
  if ((errors + abandoned) * 100 > episodes * MOST_BROKEN_PERCENT)
    yield `${subject} has ${errors} broken and ${abandoned} abandoned episodes among ${episodes}, which is over ${MOST_BROKEN_PERCENT}%.`;
  if (models.length > 1) yield `${subject} mixes models or sampling settings: ${list(models.map(describe))}.`;
  for (const [environment, all] of Object.entries(versions))
    if (all.length > 1) yield `${subject} mixes versions of ${environment}: ${list(all)}.`;
}

function describe({ model, ...sampling }: ModelLabels): string {
  return [model, ...Object.entries(sampling).map(([name, value]) => `${name}=${value}`)].join(' ');
}

function list(names: string[]): string {
  return names.slice(0, MOST_NAMED).join(', ') + (names.length > MOST_NAMED ? ' and more' : '');
}

import { quote } from '../../protocol/errors.js';
import type { ModelLabels } from '../../protocol/labels.js';
import type { Profile, UnpairedTask } from '../../protocol/runs.js';
import type { Faults } from './faults.js';
import type { Pairing } from './pairing.js';

const TOLERATED_PERCENT = 5;
const FEWEST_PAIRS = 10;
const MOST_NAMED = 5;

export const RESTS_ON_TOOL_ERRORS = 'The difference does not hold without the episodes that met tool errors.';

export type RunProfile = Profile & Faults & { run: string };

// The margin keeps a mean of exactly 5% from passing the limit by a rounding error.
const isTooMuch = (share: number) => share * 100 > TOLERATED_PERCENT + 1e-9;

/** The reasons for which a difference between two runs may not be the policy's. */
export function warningsOf(
  a: RunProfile,
  b: RunProfile,
  { pairs: { length: paired }, onlyA, onlyB }: Pairing,
  unequalConditions: Map<string, number>,
): string[] {
  const warnings = [...new Set([...aboutOne(a), ...aboutOne(b)])];
  const versionsInB = new Map(Object.entries(b.versions));
  for (const [environment, inA] of Object.entries(a.versions)) {
    const inB = versionsInB.get(environment);
    if (inB && inA.join() !== inB.join())
      warnings.push(`The runs differ in the version of ${environment}: ${list(inA)} against ${list(inB)}.`);
  }
  for (const [condition, tasks] of [...unequalConditions].slice(0, MOST_NAMED))
    warnings.push(`The runs differ in ${condition} on ${tasks} of the ${paired} paired tasks.`);
  warnings.push(...aboutLostTasks(b, a, onlyA, paired), ...aboutLostTasks(a, b, onlyB, paired));
  const changed = Math.max(...[onlyA, onlyB].map((tasks) => tasks.filter((task) => task.changed).length));
  if (changed > 0) warnings.push(`Tasks whose content differs between the runs are not paired: ${changed}.`);
  if (paired < FEWEST_PAIRS)
    warnings.push(`Too few tasks are paired: ${paired}, where a verdict needs ${FEWEST_PAIRS}.`);
  return warnings;
}

function* aboutLostTasks(
  own: RunProfile,
  other: RunProfile,
  onlyInOther: UnpairedTask[],
  paired: number,
): Generator<string> {
  const lost = onlyInOther.filter(({ changed }) => !changed).length;
  const all = paired + onlyInOther.length;
  if (isTooMuch(lost / all))
    yield `Run ${quote(own.run)} has no score for ${lost} of the ${all} tasks that run ${quote(other.run)} scored, which is over ${TOLERATED_PERCENT}%.`;
}

/** Says in which way a share of episodes is too large, if in any. */
function excessOf(ofEpisodes: number, ofAverageTask: number): string | undefined {
  if (isTooMuch(ofEpisodes)) return `over ${TOLERATED_PERCENT}%`;
  return isTooMuch(ofAverageTask) ? `over ${TOLERATED_PERCENT}% when each task weighs the same` : undefined;
}

function* aboutOne(profile: RunProfile): Generator<string> {
  const { run, episodes, scored, errors, abandoned, running, withToolErrors, models, versions } = profile;
  const subject = `Run ${quote(run)}`;
  const broken = excessOf((errors + abandoned) / episodes, profile.brokenShare);
  if (broken)
    yield `${subject} has ${errors} broken and ${abandoned} abandoned episodes among ${episodes}, which is ${broken}.`;
  const hit = excessOf(withToolErrors / scored, profile.toolErrorShare);
  if (hit)
    yield `${subject} has tool errors in ${withToolErrors} of ${scored} scored episodes, which is ${hit}.`;
  if (isTooMuch(running / episodes))
    yield `${subject} has ${running} of ${episodes} episodes still running, which is over ${TOLERATED_PERCENT}%.`;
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

import { reaches } from '../../protocol/rewards.js';
import type { Awaitable } from '../hooks.js';

/** A reward and its named parts. It is a `Score`, so `score` can return it. */
export interface Grade {
  reward: number;
  components: Record<string, number>;
}

/** The step that `score` gets will do as one. */
export interface RubricContext {
  readonly signal?: AbortSignal;
}

/** Judges a subject of the author's choosing. `true` counts as 1, and `false` as 0. */
export type Rubric<Subject> = (
  subject: Subject,
  context: RubricContext,
) => Awaitable<number | boolean | Grade>;

/** What the combinators make: a rubric that always gives a whole grade. */
export type Grader<Subject> = (subject: Subject, context?: RubricContext) => Promise<Grade>;

/** Adds up its parts, which run at once. The weights are used as they are, and a negative one is a penalty. */
export function weightedSum<Subject>(
  parts: Record<string, readonly [weight: number, rubric: Rubric<Subject>]>,
): Grader<Subject> {
  const entries = entriesOf('weightedSum', parts);
  for (const [name, [weight]] of entries) finite(`The weight of ${name}`, weight);
  return async (subject, context = {}) => {
    const grades = await Promise.all(
      entries.map(async ([name, [weight, rubric]]) => ({
        weight,
        ...(await gradePart(name, rubric, subject, context)),
      })),
    );
    return {
      reward: grades.reduce((sum, { weight, reward }) => sum + weight * reward, 0),
      components: componentsOf(grades),
    };
  };
}

/** Gives the rubric's reward where it reaches the threshold, and 0 below it. */
export function gate<Subject>(rubric: Rubric<Subject>, threshold = 1): Grader<Subject> {
  finite("A gate's threshold", threshold);
  return async (subject, context = {}) => {
    const { reward, components } = toGrade('The rubric in a gate', await rubric(subject, context));
    return { reward: reaches(reward, threshold) ? reward : 0, components };
  };
}

/** Runs its parts in order and gives the last one's reward. It stops at a 0, so put the costly parts last. */
export function sequence<Subject>(parts: Record<string, Rubric<Subject>>): Grader<Subject> {
  const entries = entriesOf('sequence', parts);
  return async (subject, context = {}) => {
    const grades: Grade[] = [];
    let reward = 0;
    for (const [name, rubric] of entries) {
      const grade = await gradePart(name, rubric, subject, context);
      grades.push(grade);
      reward = grade.reward;
      if (Math.abs(reward) < Number.EPSILON) break;
    }
    return { reward, components: componentsOf(grades) };
  };
}

/** The part's reward becomes the component `name`, and its own components `name.inner`. */
async function gradePart<Subject>(
  name: string,
  rubric: Rubric<Subject>,
  subject: Subject,
  context: RubricContext,
): Promise<Grade> {
  const { reward, components } = toGrade(`Rubric ${name}`, await rubric(subject, context));
  const inner = Object.entries(components).map(([key, value]) => [`${name}.${key}`, value] as const);
  return { reward, components: Object.fromEntries([[name, reward], ...inner]) };
}

function toGrade(who: string, result: number | boolean | Grade): Grade {
  if (typeof result === 'boolean') return { reward: Number(result), components: {} };
  const grade = typeof result === 'object' && result !== null ? result : { reward: result, components: {} };
  finite(`${who}'s reward`, grade.reward);
  return { reward: grade.reward, components: grade.components ?? {} };
}

function componentsOf(grades: Grade[]): Grade['components'] {
  return Object.fromEntries(grades.flatMap(({ components }) => Object.entries(components)));
}

function entriesOf<Part>(combinator: string, parts: Record<string, Part>): [string, Part][] {
  const entries = Object.entries(parts);
  if (entries.length === 0) throw new TypeError(`${combinator} needs at least one part`);
  return entries;
}

function finite(what: string, value: unknown): void {
  if (!Number.isFinite(value)) throw new TypeError(`${what} must be a finite number, not ${String(value)}`);
}

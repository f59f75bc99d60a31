import { changedColumns, kindOf } from '../../authoring/changes/counted.js';
import { addTo } from '../../authoring/changes/rows.js';
import { isSameValue } from '../../authoring/changes/values.js';
import { toJson } from '../../protocol/json.js';
import type { Change } from '../../protocol/replies.js';
import { keyOf, type Keys } from '../effects.js';
import type { Explainer } from './explainer.js';

/** More rows than this that look alike are paired in their order. */
const MAX_COMPARED = 50;

/** One row, as two plays have changed it. */
export type Twins = [Change, Change];

/** Pairs the changes of two plays. `onTwins` hears of each pair, so that its keys can help to tell later ones apart. */
export function twinsOf(
  plays: [Change[], Change[]],
  explainer: Explainer,
  onTwins: (twins: Twins) => void,
): { twins: Twins[]; alone: Change[] } {
  const twins: Twins[] = [];
  const alone: Change[] = [];
  // Those with no rival come first.
  for (const [ours, others] of groupsOf(plays).sort(([a], [b]) => a.length - b.length)) {
    const scoreOf = (change: Change, other: Change) =>
      explainer.likeness(change, other) +
      Number(explainer.stepOf(change.after, 0) === explainer.stepOf(other.after, 1)) / 2;
    for (const change of ours) {
      const scores =
        others.length > 1 && ours.length <= MAX_COMPARED
          ? others.map((other) => scoreOf(change, other))
          : [0];
      const [twin] = others.splice(scores.indexOf(Math.max(...scores)), 1);
      if (!twin) alone.push(change);
      else {
        twins.push([change, twin]);
        onTwins([change, twin]);
      }
    }
    alone.push(...others);
  }
  return { twins, alone };
}

/** The rows of both plays that agree in all the columns whose values don't vary between the plays. */
function groupsOf(plays: [Change[], Change[]]): [Change[], Change[]][] {
  const kindText = (change: Change) => `${kindOf(change)} ${change.table}`;
  const rowOf = (change: Change) => change.before ?? change.after ?? {};
  const [ours, others] = plays.map((changes) => {
    const values = new Map<string, string[]>();
    for (const change of changes)
      for (const [column, value] of Object.entries(rowOf(change)))
        addTo(values, `${kindText(change)} ${column}`, toJson(value ?? null));
    return values;
  }) as [Map<string, string[]>, Map<string, string[]>];
  const steady = new Set(
    [...ours]
      .filter(([name, values]) => isSameValue(values.sort(), others.get(name)?.sort()))
      .map(([name]) => name),
  );

  const groups = new Map<string, [Change[], Change[]]>();
  for (const [play, changes] of plays.entries())
    for (const change of changes) {
      const values = Object.entries(rowOf(change)).filter(([column]) =>
        steady.has(`${kindText(change)} ${column}`),
      );
      const name = toJson([kindText(change), values]);
      if (!groups.has(name)) groups.set(name, [[], []]);
      groups.get(name)?.[play]?.push(change);
    }
  return [...groups.values()];
}

/**
 * What names an old row in every episode. A row that `reset` makes may have a random key, and is then named by its
 * other values. Undefined where the two are different rows.
 */
export function steadyKeyOf([change, twin]: Twins, keys: Keys): Record<string, unknown> | undefined {
  const key = keyOf(change, keys);
  if (isSameValue(key, keyOf(twin, keys))) return key;
  const differing = changedColumns({ ...change, after: twin.before });
  const isRandom = (column: string) =>
    [change, twin].every(({ before }) => /^[\w-]{16,}$/.test(String(before?.[column])));
  const rest = Object.entries(change.before ?? {}).filter(([column]) => !differing.includes(column));
  return differing.every(isRandom) && rest.length > 0 ? Object.fromEntries(rest) : undefined;
}

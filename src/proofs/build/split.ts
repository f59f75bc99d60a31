import { addTo } from '../../authoring/changes/rows.js';
import { digestOf } from '../../authoring/tasks/tasks.js';
import type { Draft } from './drafts.js';

/**
 * The test split. It is chosen by content, so that most tasks stay in their split when drafts are added or moved, or the
 * version changes. Drafts that have a `shape` go there as whole shapes, so that the test is new in kind.
 */
export function heldOut(drafts: Draft[], share: number): Draft[] {
  const digest = ({ task }: Draft) => digestOf({ ...task, answer: { ...task.answer, version: undefined } });
  const hasShape = ({ task }: Draft) => task.shape !== undefined && task.shape !== null && task.shape !== '';
  const plain = rankedBy(
    digest,
    drafts.filter((draft) => !hasShape(draft)),
  );
  return [
    ...plain.slice(0, Math.round(plain.length * share)),
    ...wholeShapes(drafts.filter(hasShape), share),
  ];
}

/** Each kind gives its share as nearly as its shapes allow, so that none is missing from training. */
function wholeShapes(drafts: Draft[], share: number): Draft[] {
  const shapes = rankedBy(
    ([first]) => digestOf(first?.task.shape),
    groupedBy(({ task }) => task.shape, drafts),
  );
  const held = groupedBy(([first]) => first?.task.kind, shapes).flatMap((own) => nearest(own, share));
  // With few shapes of each kind, no kind may have one to spare.
  const [smallest = []] = shapes.toSorted((a, b) => a.length - b.length);
  return held.length > 0 || share === 0 || shapes.length < 2 ? held : smallest;
}

function nearest(shapes: Draft[][], share: number): Draft[] {
  const total = shapes.flat().length;
  const held: Draft[] = [];
  for (const shape of shapes) {
    const leavesSome = share === 1 || held.length + shape.length < total;
    if (leavesSome && held.length + shape.length / 2 < total * share) held.push(...shape);
  }
  return held;
}

function groupedBy<T>(keyOf: (item: T) => unknown, items: T[]): T[][] {
  const groups = new Map<string, T[]>();
  for (const item of items) addTo(groups, digestOf(keyOf(item) ?? null), item);
  return [...groups.values()];
}

function rankedBy<T>(digest: (item: T) => string, items: T[]): T[] {
  const ranked = items.map((item) => [digest(item), item] as const).sort(([a], [b]) => (a < b ? -1 : 1));
  return ranked.map(([, item]) => item);
}

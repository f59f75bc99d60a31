import type { Step } from '../../../protocol/replies.js';
import type { Verdict } from '../../../protocol/verdict.js';
import { isFields } from '../../../protocol/wire.js';

const isListOf = (value: unknown, isItem: (item: unknown) => boolean) =>
  Array.isArray(value) && value.every(isItem);

function isChange(value: unknown): boolean {
  if (!isFields(value) || typeof value.table !== 'string') return false;
  const sides = [value.before, value.after];
  return sides.some(isFields) && sides.every((side) => side === null || isFields(side));
}

const isDifference = (value: unknown) => isFields(value) && typeof value.column === 'string';

function isMissing(value: unknown): boolean {
  if (!isFields(value) || typeof value.table !== 'string') return false;
  const { nearest, differs = [] } = value;
  const rows = 'insert' in value ? ['insert'] : 'delete' in value ? ['delete'] : ['update', 'set'];
  return (
    rows.every((name) => isFields(value[name])) &&
    (nearest === undefined || isChange(nearest)) &&
    isListOf(differs, isDifference)
  );
}

/** An author may use the same keys for something else, so every part that the console reads is checked. */
function isVerdict(metadata: unknown): metadata is Verdict {
  if (!isFields(metadata)) return false;
  const { outcome, right, missing, unwanted, counts } = metadata;
  return (
    typeof outcome === 'string' &&
    isListOf(right, isChange) &&
    isListOf(missing, isMissing) &&
    isListOf(unwanted, isChange) &&
    isFields(counts) &&
    [counts.right, counts.missing, counts.unwanted].every(Number.isInteger)
  );
}

/** The verdict of a step that ended its episode. */
export function verdictOfStep({ end_reason, metadata }: Step): Verdict | undefined {
  return end_reason && isVerdict(metadata) ? metadata : undefined;
}

/** The step that was judged is not always the last: a harness's turn, or a run of code, comes after its calls. */
export function verdictOf(steps: Step[]): Verdict | undefined {
  const judged = steps.findLast(verdictOfStep);
  return judged && verdictOfStep(judged);
}

// Arrow, and so Python's `datasets`, fixes each column's type from the first rows that it reads. So a reward always
// has a decimal point, no text is null, and whatever has no fixed shape is JSON text, which also keeps it exact.
import { joinObjects } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import type { SummaryRow } from '../store/archive.js';

export function decimal(value: number | null): string {
  const text = JSON.stringify(value);
  return /^-?\d+$/.test(text) ? `${text}.0` : text;
}

export const labelOf = (json?: string | null) => (JSON.parse(json ?? '""') as string).toWellFormed();

export function origin({ environment, mode, run, split, task_index }: SummaryRow): Fields {
  return { environment, mode, run: labelOf(run), split: labelOf(split), index: task_index ?? -1 };
}

export function heading(summary: SummaryRow, more: Fields = {}): string {
  const { id, end_reason, total_reward } = summary;
  const fields = JSON.stringify({ id, ...origin(summary), end_reason: end_reason ?? 'running', ...more });
  return joinObjects(fields, `{"total_reward":${decimal(total_reward)}}`);
}

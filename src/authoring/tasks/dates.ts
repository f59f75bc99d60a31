export type DateOrder = 'day first' | 'month first';

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const DATE = /^(\d{1,4}|\p{L}{3,9})([-/. ])\s*(\d{1,2}|\p{L}{3,9})[-/., ]+(\d{1,4})(?: 0?0:00(?::00)?)?$/u;

/** The ISO date that a spreadsheet's cell is, where its day and month stand in this order or need none. */
export function dateIn(cell: string, order: DateOrder): string | undefined {
  const [, first = '', separator, second = '', last = ''] = DATE.exec(cell.trim()) ?? [];
  const isDayFirst = /\D/.test(second) || (!/\D/.test(first) && (separator === '.' || order === 'day first'));
  const [year, month, day] = /^\d{4}$/.test(first)
    ? [first, second, last]
    : isDayFirst
      ? [last, second, first]
      : [last, first, second];
  const number = /\D/.test(month) ? MONTHS.indexOf(month.slice(0, 3).toLowerCase()) + 1 : month;
  const iso = `${year}-${String(number).padStart(2, '0')}-${day.padStart(2, '0')}`;
  return /^\d{4}-\d\d-\d\d$/.test(iso) && new Date(iso).toJSON()?.startsWith(iso) ? iso : undefined;
}

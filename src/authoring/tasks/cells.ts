import { quote, StartupError } from '../../protocol/errors.js';
import { parseExact } from '../../protocol/json.js';
import { dateIn, type DateOrder } from './dates.js';
import type { Field } from './field.js';

export type DecimalMark = '.' | ',';

/** How a file writes numbers and dates. Where it doesn't show, `1,234` and `01/02/2026` each have two meanings. */
export interface Notation {
  mark?: DecimalMark;
  /** The mark where only a number's thousands could make it doubtful. */
  usual?: DecimalMark;
  order?: DateOrder;
}

const NUMBERS = {
  '.': /^[+-]?(?:(?:\d+|[1-9]\d{0,2}([, '’])\d{3}(?:\1\d{3})*)(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i,
  ',': /^[+-]?(?:(?:\d+|[1-9]\d{0,2}([. '’])\d{3}(?:\1\d{3})*)(?:,\d*)?|,\d+)(?:e[+-]?\d+)?$/i,
};

/** The number that a cell is with this decimal mark, as JavaScript writes numbers. */
export function readingOf(cell: string, mark: DecimalMark): string | undefined {
  const text = cell
    .trim()
    .normalize('NFKC')
    .replace('−', '-')
    .replace(/^\((.*)\)$/, '-$1');
  if (!NUMBERS[mark].test(text)) return undefined;
  return text.replace(mark === '.' ? /[, '’]/g : /[. '’]/g, '').replace(',', '.');
}

/** A cell as its field's type, or undefined to leave the field out. Text that is none stays, for the schema to refuse. */
export function cellValue(cell: string, field: Field, notation: Notation, place: string): unknown {
  const { types, isRequired } = field;
  // NumPy 2 prints a number with its type.
  const text = cell.trim().replace(/^np\.(?:float|u?int)\d+\((.*)\)$/, '$1');
  if (types.size === 0) return cell;
  if (field.isText ? cell === '' : text === '')
    return !isRequired ? undefined : types.has('null') ? null : field.isText ? cell : undefined;
  if (field.isDate) return dateOf(text, notation, place);
  if (field.isText) {
    const near = field.choices.filter((choice) => String(choice).toLowerCase() === text.toLowerCase());
    return near.length === 1 && !field.choices.includes(cell) ? near[0] : cell;
  }
  const number = field.isNumber ? numberOf(text, field, notation, place) : undefined;
  if (number !== undefined) return number;
  if (types.has('boolean') && /^(true|yes|y|1|false|no|n|0)$/i.test(text)) return /^[ty1]/i.test(text);
  if (/^(null|none|nan|#?n\/?a)$/i.test(text) && (types.has('null') || !isRequired))
    return types.has('null') ? null : undefined;
  if (!types.has('array') && !types.has('object')) return cell;
  try {
    return parseExact(text);
  } catch {
    return parsePython(text, place);
  }
}

function dateOf(text: string, { order }: Notation, place: string): string {
  const dayFirst = dateIn(text, 'day first');
  const monthFirst = dateIn(text, 'month first');
  if (!dayFirst || !monthFirst || dayFirst === monthFirst)
    return dayFirst ?? monthFirst ?? text.replace(/(?<=^[\d-]{10}) (?=\d)/, 'T');
  if (!order)
    throw new StartupError(
      `${place}: ${quote(text)} could be ${dayFirst} or ${monthFirst}. Write it in that form.`,
    );
  return order === 'day first' ? dayFirst : monthFirst;
}

function numberOf(
  text: string,
  { types }: Field,
  { mark, usual }: Notation,
  place: string,
): number | bigint | undefined {
  const fail = (fault: string) => new StartupError(`${place}: ${quote(text)} ${fault}.`);
  const byPoint = readingOf(text, '.');
  const byComma = readingOf(text, ',');
  let digits = byPoint ?? byComma;
  if (byPoint && byComma && byPoint !== byComma) {
    const chosen = mark ?? (text.includes('.') || !types.has('number') ? usual : undefined);
    if (!chosen)
      throw fail(
        `could be ${byPoint} or ${byComma}. Write it with no mark for thousands, or with one more decimal`,
      );
    digits = chosen === '.' ? byPoint : byComma;
  }
  if (digits === undefined || Math.abs(Number(digits)) <= Number.MAX_SAFE_INTEGER)
    return digits === undefined ? undefined : Number(digits);
  if (/^[+-]?\d+$/.test(digits)) return BigInt(digits);
  if (!types.has('number')) throw fail('has lost digits. Save the column as text');
  return Number(digits);
}

const PYTHON_TOKEN =
  /\s+|,?\s*dtype=[\w'<>]+|(?:array|(?:np|numpy)\.\w+)\(|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.+-]+|./gs;
const PYTHON_WORDS = new Map([
  ['True', 'true'],
  ['False', 'false'],
  ['None', 'null'],
  ['nan', 'null'],
  ['np.nan', 'null'],
  ['np.True_', 'true'],
  ['np.False_', 'false'],
]);
const PYTHON_ESCAPES = new Map([
  ['n', '\n'],
  ['r', '\r'],
  ['t', '\t'],
]);

/** pandas writes a list as Python prints it, and `datasets` as NumPy does, with no commas. */
function parsePython(text: string, place: string): unknown {
  const unescape = (_: string, code: string) =>
    code.length > 1 ? String.fromCodePoint(parseInt(code.slice(1), 16)) : (PYTHON_ESCAPES.get(code) ?? code);
  let json = '';
  /** For each open parenthesis, what stands for its end: a tuple's is a list's, and a call such as `array(` has none. */
  const ends: string[] = [];
  try {
    for (const [found] of text.matchAll(PYTHON_TOKEN)) {
      if (found.endsWith('(')) ends.push(found === '(' ? ']' : '');
      const token = found === '(' ? '[' : found === ')' ? (ends.pop() ?? found) : found;
      if (/^(\s*|,?\s*dtype=.*|[\w.]+\()$/s.test(token)) continue;
      if (token === ']') json = json.replace(/,$/, '');
      if (!/^[\]},:]$/.test(token) && /[^[{,:]/.test(json.at(-1) ?? ',')) json += ',';
      json += /^['"]./s.test(token)
        ? JSON.stringify(token.slice(1, -1).replace(/\\(x\w{2}|u\w{4}|U\w{8}|.)/gs, unescape))
        : (PYTHON_WORDS.get(token) ?? token.replace(/(?<=\d)\.(?!\d)/, ''));
    }
    return parseExact(json);
  } catch {
    throw new StartupError(
      `${place}: ${quote(text)} is no list or object. Write it as JSON, such as ["a", "b"].`,
    );
  }
}

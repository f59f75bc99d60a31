// What a typed text means. Each function gives exactly that value, or throws the reason why it can't.
import { compareNumber, parse } from 'lossless-json';
import { messageOf, quote } from '../../../protocol/errors.js';
import { parseExact } from '../../../protocol/json.js';

export function numberOf(text: string): unknown {
  const plain = text
    .trim()
    .replaceAll('−', '-')
    .replace(/^\+(?=[\d.])/, '')
    .replace(/(?<=^-?)\./, '0.');
  if (/^-?0\d+$/.test(plain)) throw new Error(`${quote(text)} would lose its leading 0 as a number.`);
  if (!/^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(plain))
    throw new Error(`${quote(text)} is not a number.`);
  refuseRounding(plain);
  return parseExact(plain);
}

/** An integer is sent with all its digits. The server reads any other number as a double. */
function refuseRounding(digits: string): void {
  if (/^-?\d+(\.0+)?$/.test(digits)) return;
  const nearest = Number(digits);
  if (!Number.isFinite(nearest) || compareNumber(digits, String(nearest)) !== 0)
    throw new Error(`${quote(digits)} would be rounded to ${nearest}.`);
}

export function jsonOf(text: string): unknown {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`Not JSON: ${messageOf(error)}`, { cause: error });
  }
  parse(text, null, {
    parseNumber: (digits) => {
      refuseRounding(digits);
      return digits;
    },
    onDuplicateKey: ({ key }) => {
      throw new Error(`The key ${quote(key)} is there twice.`);
    },
  });
  return parseExact(text);
}

export const MOMENTS = {
  date: { example: '2026-01-31', wanted: 'a whole date', form: /^\d{4}-\d\d-\d\d$/ },
  time: {
    example: '2026-01-31T12:00:00Z',
    wanted: 'a whole time with its zone',
    // A schema doesn't show whether it takes a date alone, as `z.date()` does, so the server decides.
    form: /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?))?$/i,
  },
};

/** A schema's own `pattern` may admit more, such as a time with no zone. */
export function momentOf(text: string, kind: keyof typeof MOMENTS, pattern?: string): string {
  const { example, wanted, form } = MOMENTS[kind];
  if (form.test(text) || (pattern !== undefined && new RegExp(pattern).test(text))) return text;
  throw new Error(`${quote(text)} is not ${wanted}, such as ${example}.`);
}

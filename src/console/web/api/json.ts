import { isInteger, parse, stringify } from 'lossless-json';

const LONG_INTEGER = /(^|[:,[])\s*-?\d{16}/;

/** `JSON.parse`, but an integer that a `number` would round, such as a large seed, becomes a `bigint`. */
export function parseExact(text: string): unknown {
  const value: unknown = JSON.parse(text);
  if (!LONG_INTEGER.test(text)) return value;
  return parse(text, null, {
    parseNumber: (digits) =>
      isInteger(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits),
    onDuplicateKey: ({ newValue }) => newValue,
  });
}

export function toText(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, null, indent) ?? '';
  } catch {
    return stringify(value, null, indent) ?? '';
  }
}

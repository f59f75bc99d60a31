import { markInteger, unmarkIntegers } from '../../../protocol/json.js';

const exactly = (_key: string, value: unknown) =>
  typeof value === 'bigint' ? markInteger(String(value)) : value;

/** `JSON.stringify` that also writes a `bigint`, such as a large seed. */
export function toText(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, null, indent) ?? '';
  } catch {
    return unmarkIntegers(JSON.stringify(value, exactly, indent));
  }
}

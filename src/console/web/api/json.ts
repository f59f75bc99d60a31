import { toJson } from '../../../protocol/json.js';

/** A value as a person reads it. A missing value has no text. */
export function toText(value: unknown, indent?: number): string {
  return value === undefined ? '' : toJson(value, undefined, indent);
}

import { isSameValue, periodOf } from '../authoring/changes/values.js';
import { addTo } from '../authoring/changes/rows.js';
import { facetsOf } from '../authoring/schemas/subschemas.js';
import { isFields, objectOf, type Fields } from '../protocol/wire.js';
import { argumentsOf, leavesIn } from './moves.js';
import type { Play } from './play.js';

const MAX_REMEMBERED = 200;
const MAX_BORROWED = 2;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

const lastNameIn = (path: string[]) => path.findLast((key) => !/^\d+$/.test(key)) ?? '';

/** Proposes other values for an argument, of which the application may accept one. */
export class OtherValues {
  /** The values that calls have had, by tool and name, and those that results have had, by name. */
  private readonly seen = new Map<string, unknown[]>();

  constructor(plays: Play[]) {
    for (const { action, result } of plays.flatMap(({ taken }) => taken)) {
      for (const [path, value] of leavesIn(argumentsOf(action)))
        this.remember(`${String(action.tool_name)} ${lastNameIn(path)}`, value);
      for (const [path, value] of leavesIn(result)) this.remember(lastNameIn(path), value);
    }
  }

  /** The likeliest first. `schema` is the tool's, and `turn` differs from task to task. */
  for(action: Fields, path: string[], value: unknown, schema: Fields, turn: number): unknown[] {
    const name = lastNameIn(path);
    const allowed = schemasAt(schema, path).flatMap((each) => (each.enum as unknown[] | undefined) ?? []);
    const isOther = (other: unknown) => other !== null && !isSameValue(other, value);
    const borrowed = (key: string) => {
      const all = (this.seen.get(key) ?? []).filter(
        (other) =>
          isOther(other) &&
          typeof other === typeof value &&
          UUID.test(String(other)) === UUID.test(String(value)),
      );
      return all.slice(0, MAX_BORROWED).map((_, at) => all[(turn + at) % all.length]);
    };
    const listed = allowed.filter(isOther);
    if (listed.length > 0)
      return [...listed.slice(turn % listed.length), ...listed].slice(0, Math.min(3, listed.length));
    const ofCalls = borrowed(`${String(action.tool_name)} ${name}`);
    const ofResults = [...borrowed(name), ...(/id$/i.test(name) ? borrowed('id') : [])];
    // A number next to it is the hardest to tell apart. A made-up id or code is mostly refused.
    const near = neighboursOf(value);
    const isPlain = typeof value !== 'string' || /\s|^\D*$/.test(value);
    const ordered = isPlain
      ? [...near.slice(0, 1), ...ofCalls, ...near.slice(1), ...ofResults]
      : [...ofCalls, ...near, ...ofResults];
    return [...new Set(ordered.filter(isOther))].slice(0, 5);
  }

  private remember(key: string, value: unknown): void {
    const known = this.seen.get(key) ?? [];
    if (typeof value !== 'object' && known.length < MAX_REMEMBERED && !known.includes(value))
      addTo(this.seen, key, value);
  }
}

function schemasAt(root: Fields, path: string[]): Fields[] {
  const inner = (schemas: Fields[], key: string) =>
    schemas
      .flatMap((each) => [objectOf(each.properties)[key], each.items].filter(isFields))
      .flatMap((each) => facetsOf(each, root));
  return path.reduce(inner, facetsOf(root));
}

function neighboursOf(value: unknown): unknown[] {
  if (typeof value === 'boolean') return [!value];
  if (typeof value === 'number')
    return [value + 1, value - 1, value / 2].slice(0, Number.isInteger(value) ? 2 : 3);
  if (typeof value !== 'string' || UUID.test(value)) return [];
  if (/^\d{4}-\d\d-\d\d/.test(value) && periodOf(value))
    return [1, -1].map(
      (days) =>
        new Date(Date.parse(value.slice(0, 10)) + days * 86_400_000).toISOString().slice(0, 10) +
        value.slice(10),
    );
  const counted = (step: number) =>
    value.replace(/\d{1,15}(?=\D*$)/, (digits) =>
      String(Math.abs(Number(digits) + step)).padStart(digits.length, '0'),
    );
  // One letter is changed, so that a length or a format still holds.
  const relettered = value.replace(/[a-z]/i, (letter) =>
    /x/i.test(letter) ? 'y' : letter < 'a' ? 'X' : 'x',
  );
  return [counted(1), counted(-1), relettered, `${value}x`].filter((other) => other !== value);
}

import { isFields, objectOf, type Fields } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';
import { limitsOf } from './limits.js';

/** A place for one value in a form. */
export interface Slot {
  /** The kinds of value that it takes. */
  ways: Way[];
  /** The schema's title and description. */
  notes: string[];
  /** What the server takes where nothing is sent. */
  preset?: unknown;
}

export interface Member {
  name: string;
  required: boolean;
  slot: Slot;
}

export type Way = { label: string; limits?: string } & (
  | { kind: 'text' | 'number' | 'boolean' | 'json' }
  | { kind: 'date' | 'time'; pattern?: string }
  | { kind: 'constant'; value: unknown }
  | { kind: 'choice'; values: unknown[] }
  | { kind: 'object'; members: Member[]; rest?: Slot }
  | { kind: 'list'; first: Slot[]; least: number; rest?: Slot }
);

export const AS_JSON: Way = { kind: 'json', label: 'JSON' };

/** A schema may refer to itself. From this depth on, a value is typed as JSON. */
const MAX_DEPTH = 10;

/** Reads a JSON Schema. `change` has each alternative of the outermost value first. */
export function slotOf(root: Fields, change = (schema: Fields) => schema): Slot {
  const read = (schema: unknown, depth: number): Slot => {
    const own = objectOf(schema);
    let ways: Way[] | undefined;
    const { title, description, default: preset } = { ...referred(own, root), ...own };
    return {
      notes: [title, description].filter((note) => typeof note === 'string'),
      preset,
      // On demand, since a recursive schema has no end.
      get ways() {
        return (ways ??= distinct(
          (depth > MAX_DEPTH ? [] : alternatives(own, root))
            .map((each) => (depth === 0 ? change(each) : each))
            .map((each) =>
              withLimits(
                wayOf(each, (inner) => read(inner, depth + 1)),
                each,
              ),
            ),
        ));
      },
    };
  };
  return read(root, 0);
}

/** For `slotOf`: leaves out the fields that the server adds to a published schema. */
export const without =
  (isAdded: (name: string, schema: unknown) => boolean) =>
  (schema: Fields): Fields =>
    isFields(schema.properties)
      ? {
          ...schema,
          properties: Object.fromEntries(
            Object.entries(schema.properties).filter(([name, each]) => !isAdded(name, each)),
          ),
        }
      : schema;

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

function referred({ $ref }: Fields, root: Fields): Fields | undefined {
  if (typeof $ref !== 'string' || !/^#(\/|$)/.test($ref)) return undefined;
  const keys = $ref.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  const found = keys.slice(1).reduce<unknown>((at, key) => (at as Fields | undefined)?.[key], root);
  return isFields(found) ? found : undefined;
}

/** Schemas of one type each, with no reference and no branch, that together take what `schema` takes. */
function alternatives(schema: Fields, root: Fields, above: Fields[] = []): Fields[] {
  if (above.includes(schema)) return [];
  const inner = (each: unknown) =>
    each === false ? [] : alternatives(objectOf(each), root, [...above, schema]);
  const { $ref: _, allOf, anyOf, oneOf, nullable, ...own } = schema;
  const demands = [
    Array.isArray(own.type) ? listOf(own.type).map((type) => ({ ...own, type })) : [own],
    ...[referred(schema, root) ?? [], listOf(allOf)].flat().map(inner),
    ...[anyOf, oneOf].filter(Array.isArray).map((branches) => branches.flatMap(inner)),
  ];
  const all = demands.reduce((some, others) => some.flatMap((a) => others.flatMap((b) => both(a, b))));
  return nullable === true ? [...all, { type: 'null' }] : all;
}

/** The schemas that `both` merged into this one. Each has its own limits, and all of them hold. */
const partsOf = (schema: Fields) => (schema.allOf as Fields[] | undefined) ?? [schema];

const withLimits = (way: Way, schema: Fields): Way => ({
  ...way,
  limits: limitsOf(partsOf(schema), way.kind),
});

function both(a: Fields, b: Fields): Fields[] {
  const [one, other] = [a, b].map(({ type }) => (type === 'integer' ? 'number' : type));
  if (one && other && one !== other) return [];
  const required = [...listOf(a.required), ...listOf(b.required)];
  const merged = { ...a, ...b, required, allOf: [a, b].flatMap(partsOf) };
  if (!a.properties || !b.properties) return [merged];
  const properties = new Map(Object.entries(a.properties));
  for (const [name, each] of Object.entries(objectOf(b.properties)))
    properties.set(name, properties.has(name) ? { allOf: [properties.get(name), each] } : each);
  return [{ ...merged, properties: Object.fromEntries(properties) }];
}

function wayOf(schema: Fields, read: (schema: unknown) => Slot): Way {
  const { format, pattern, properties, prefixItems, items } = schema;
  const type = schema.type ?? (properties ? 'object' : (prefixItems ?? items) ? 'array' : undefined);
  const values = 'const' in schema ? [schema.const] : type === 'null' ? [null] : listOf(schema.enum);
  if (values.length === 1) return { kind: 'constant', label: toText(values[0]), value: values[0] };
  if (values.length > 1) return { kind: 'choice', label: 'choice', values };
  if (type === 'object') return objectWay(schema, read);
  if (type === 'array') return listWay(schema, read);
  if (type === 'boolean') return { kind: 'boolean', label: 'true or false' };
  if (type === 'number' || type === 'integer') return { kind: 'number', label: 'number' };
  if (type !== 'string') return AS_JSON;
  if (format !== 'date' && format !== 'date-time') return { kind: 'text', label: 'text' };
  const kind = format === 'date' ? 'date' : 'time';
  return { kind, label: kind, pattern: typeof pattern === 'string' ? pattern : undefined };
}

function objectWay(schema: Fields, read: (schema: unknown) => Slot): Way {
  const { properties, patternProperties, additionalProperties: others = !properties } = schema;
  const patterned = Object.values(objectOf(patternProperties));
  const rest = patterned.length > 0 ? { anyOf: [...patterned, others] } : others;
  const required = listOf(schema.required).map(String);
  const declared = new Map(Object.entries(objectOf(properties)));
  const members = [...new Set([...declared.keys(), ...required])]
    .filter((name) => declared.get(name) !== false)
    .map((name) => ({ name, required: required.includes(name), slot: read(declared.get(name) ?? rest) }));
  // A union's branch goes by its tag, its title or its fields.
  const tag = [...declared.values()]
    .map((each) => objectOf(each).const ?? listOf(objectOf(each).enum).find((_, __, all) => all.length === 1))
    .find((each) => each !== undefined);
  const names = members.map(({ name }) => name);
  const label = tag ?? schema.title ?? `{ ${names.slice(0, 3).join(', ') || '…'}${names[3] ? ', …' : ''} }`;
  return {
    kind: 'object',
    label: typeof label === 'string' ? label : toText(label),
    members,
    rest: rest === false ? undefined : read(rest),
  };
}

function listWay(schema: Fields, read: (schema: unknown) => Slot): Way {
  const { prefixItems, items, additionalItems, minItems, maxItems } = schema;
  // Before 2020, a tuple's schemas were its `items`.
  const first = listOf(prefixItems ?? items).map(read);
  const rest = Array.isArray(items) ? additionalItems : items;
  const isClosed = rest === false || (first.length > 0 && maxItems === first.length);
  const least = Math.min(first.length, typeof minItems === 'number' ? minItems : first.length);
  return { kind: 'list', label: 'list', first, least, rest: isClosed ? undefined : read(rest) };
}

/** Two ways to type a text are one, and others of one name are numbered. */
function distinct(ways: Way[]): Way[] {
  const isPlain = ({ kind }: Way) => kind !== 'object' && kind !== 'list' && kind !== 'choice';
  const kept = ways.flatMap((way): Way[] => {
    if (!isPlain(way)) return [way];
    const alike = ways.filter((each) => isPlain(each) && each.label === way.label);
    const limits = [...new Set(alike.map((each) => each.limits))];
    return way === alike[0] ? [{ ...way, limits: limits.every(Boolean) ? limits.join('; or ') : '' }] : [];
  });
  if (kept.length === 0) return [AS_JSON];
  return kept.map((way) => {
    const namesakes = kept.filter(({ label }) => label === way.label);
    return namesakes.length > 1 ? { ...way, label: `${way.label} ${namesakes.indexOf(way) + 1}` } : way;
  });
}

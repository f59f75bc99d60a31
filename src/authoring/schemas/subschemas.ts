import { isFields, mapFields, type Fields } from '../../protocol/wire.js';
import { valueAt } from './schema.js';

const MAPS = ['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions'];
const PARTS = [
  'items',
  'prefixItems',
  'additionalItems',
  'contains',
  'additionalProperties',
  'propertyNames',
  'unevaluatedItems',
  'unevaluatedProperties',
];
const BRANCHES = ['anyOf', 'oneOf', 'allOf'];
const KEYWORDS = [...MAPS, ...PARTS, ...BRANCHES, 'not', 'if', 'then', 'else'];

/** A copy in which `change` has had each schema that stands directly under one of `keywords`. */
export function mapChildren(schema: Fields, keywords: string[], change: (child: Fields) => Fields): Fields {
  const map = (child: unknown): unknown =>
    Array.isArray(child) ? child.map(map) : isFields(child) ? change(child) : child;
  const copy = { ...schema };
  for (const key of keywords.filter((each) => each in schema)) {
    const child = schema[key];
    copy[key] = MAPS.includes(key) && isFields(child) ? mapFields(child, map) : map(child);
  }
  return copy;
}

/** A copy in which `change` has had every schema, the inner ones first. */
export function mapSchemas(schema: Fields, change: (schema: Fields) => Fields): Fields {
  return change(mapChildren(schema, KEYWORDS, (child) => mapSchemas(child, change)));
}

/** A schema as it must read once it stands at `pointer` in another document, such as `/properties/result`. */
export function movedTo(pointer: string, { $schema: _, $id: __, ...schema }: Fields): Fields {
  return mapSchemas(schema, (each) =>
    typeof each.$ref === 'string' && /^#(\/|$)/.test(each.$ref)
      ? { ...each, $ref: `#${pointer}${each.$ref.slice(1)}` }
      : each,
  );
}

/** The keys in a JSON Pointer, such as `#/properties/a~1b`. */
export function keysIn(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
}

export function referredTo({ $ref }: Fields, root: Fields): Fields | undefined {
  if (typeof $ref !== 'string' || !$ref.startsWith('#')) return undefined;
  const found = valueAt(root, keysIn($ref));
  return isFields(found) ? found : undefined;
}

/** A schema and all that describe the same value: its branches, and what they refer to. */
export function facetsOf(schema: Fields, root = schema): Fields[] {
  const facets = new Set([schema]);
  for (const facet of facets) {
    const inner = [referredTo(facet, root), ...BRANCHES.flatMap((key) => facet[key] ?? [])];
    for (const each of inner) if (isFields(each)) facets.add(each);
  }
  return [...facets];
}

/** The properties that an object's schema declares, in any of its branches. */
export function propertiesOf(schema: Fields): Record<string, Fields> {
  return Object.fromEntries(
    facetsOf(schema)
      .reverse()
      .flatMap(({ properties = {} }) => Object.entries(properties as Record<string, Fields>)),
  );
}

/** The types that a schema names. With none, it takes any. */
export function typesOf(schema: Fields, root = schema): Set<unknown> {
  return new Set(facetsOf(schema, root).flatMap(({ type }) => type ?? []));
}

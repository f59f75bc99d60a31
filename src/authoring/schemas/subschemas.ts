import { isFields, type Fields } from '../../protocol/wire.js';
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

/** A copy in which `change` has had every schema, the inner ones first. */
export function mapSchemas(schema: Fields, change: (schema: Fields) => Fields): Fields {
  const map = (child: unknown): unknown =>
    Array.isArray(child) ? child.map(map) : isFields(child) ? mapSchemas(child, change) : child;
  const copy = { ...schema };
  for (const key of MAPS) {
    const children = schema[key];
    if (isFields(children))
      copy[key] = Object.fromEntries(Object.entries(children).map(([name, each]) => [name, map(each)]));
  }
  for (const key of [...PARTS, ...BRANCHES, 'not', 'if', 'then', 'else'])
    if (key in schema) copy[key] = map(schema[key]);
  return change(copy);
}

/** A schema as it must read once it stands at `pointer` in another document, such as `/properties/result`. */
export function movedTo(pointer: string, { $schema: _, $id: __, ...schema }: Fields): Fields {
  return mapSchemas(schema, (each) =>
    typeof each.$ref === 'string' && /^#(\/|$)/.test(each.$ref)
      ? { ...each, $ref: `#${pointer}${each.$ref.slice(1)}` }
      : each,
  );
}

export function referredTo({ $ref }: Fields, root: Fields): Fields | undefined {
  if (typeof $ref !== 'string' || !$ref.startsWith('#')) return undefined;
  const path = $ref
    .split('/')
    .slice(1)
    .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  const found = valueAt(root, path);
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

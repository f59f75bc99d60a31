import { mapSchemas } from '../../../authoring/schemas/subschemas.js';
import { isFields, mapFields, objectOf, type Fields } from '../../../protocol/wire.js';

/** The most JSON text that one tool's schema takes, unless its own arguments alone take more. */
export const SCHEMA_BUDGET = 16_384;
/** Through more references than this, no model finds its way. */
const MAX_DEPTH = 12;
const TYPES = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const FOR_OTHER_READERS = /^(x-.*|xml|externalDocs|discriminator|\$id|\$schema|\$anchor)$/;

interface Piece {
  schema: Fields;
  size: number;
  /** Once for each time that it has one. */
  references: string[];
}

/** Makes JSON Schemas that stand alone and fit the budget, out of schemas that refer to one another. */
export class ToolSchemas {
  private readonly pieces = new Map<string, Piece>();

  constructor(private readonly resolved: (schema: unknown) => Fields) {}

  standalone(given: Fields): Fields {
    const root = this.pieceOf(given);
    const kept = this.withinBudget(root);
    return shrunk(this.inlined(root, kept) ?? this.linked(root, kept));
  }

  /** A schema, and all that its `allOf` adds to it. */
  partsOf(schema: unknown): Fields[] {
    const parts: Fields[] = [];
    const seen = new Set<unknown>();
    for (const waiting = [schema]; waiting.length > 0;) {
      const next = objectOf(waiting.pop());
      if (seen.has(next.$ref ?? next)) continue;
      seen.add(next.$ref ?? next);
      const part = this.resolved(next);
      parts.unshift(part);
      waiting.push(...[part.allOf ?? []].flat());
    }
    return parts;
  }

  /** The fields that a reply has and a request must not. */
  readOnlyIn(schema: unknown): Set<string> {
    const properties = this.partsOf(schema).flatMap((part) => Object.entries(objectOf(part.properties)));
    const isReadOnly = (property: unknown) =>
      this.partsOf(property).some(({ readOnly }) => readOnly === true);
    return new Set(properties.filter(([, property]) => isReadOnly(property)).map(([name]) => name));
  }

  /** The references to keep, the nearest first. */
  private withinBudget(root: Piece): Set<string> {
    const kept = new Set<string>();
    let { size, references } = root;
    for (let depth = 0; depth < MAX_DEPTH; depth++) {
      references = references.flatMap((reference) => {
        if (kept.has(reference)) return [];
        const piece = this.pieceAt(reference);
        // Its name, with quotes and a colon, is no longer than the reference.
        if (size + piece.size + reference.length > SCHEMA_BUDGET) return [];
        size += piece.size + reference.length;
        kept.add(reference);
        return piece.references;
      });
    }
    return kept;
  }

  /** With `$defs` only for what refers to itself. Undefined where the copies would pass the budget. */
  private inlined(root: Piece, kept: Set<string>): Fields | undefined {
    const inner = ({ references }: Piece, path: string[], budget: { left: number }): boolean =>
      references.every((reference) => {
        if (path.includes(reference)) return true;
        if (!kept.has(reference)) return false;
        const piece = this.pieceAt(reference);
        return (budget.left -= piece.size) > 0 && inner(piece, [...path, reference], budget);
      });
    if (!inner(root, [], { left: SCHEMA_BUDGET - root.size })) return undefined;
    const schema = this.assembled(root, kept, (reference, path) => path.includes(reference));
    return schema.$defs && sizeOf(schema) > SCHEMA_BUDGET ? undefined : schema;
  }

  private linked(root: Piece, kept: Set<string>): Fields {
    return this.assembled(root, kept, () => true);
  }

  /** `isLinked` tells which references go under `$defs`. Those inside a definition always do. */
  private assembled(
    root: Piece,
    kept: Set<string>,
    isLinked: (reference: string, path: string[]) => boolean,
  ): Fields {
    const names = new Map<string, string>();
    const taken = new Set<string>();
    const nameOf = (reference: string) => {
      const stem = reference.replace(/^#\/(components\/schemas\/)?/, '').replace(/\W/g, '_');
      let name = stem;
      for (let count = 2; taken.has(name); count++) name = `${stem}_${count}`;
      taken.add(name);
      names.set(reference, name);
      return name;
    };
    const convert = ({ schema, references }: Piece, path?: string[]): Fields =>
      references.length === 0
        ? schema
        : mapSchemas(schema, (each) => {
            if (typeof each.$ref !== 'string') return each;
            const { $ref, ...own } = each;
            if (!kept.has($ref)) return { ...plain(this.pieceAt($ref).schema), ...own };
            if (path && !isLinked($ref, path))
              return { ...convert(this.pieceAt($ref), [...path, $ref]), ...own };
            return { ...own, $ref: `#/$defs/${names.get($ref) ?? nameOf($ref)}` };
          });
    const converted = convert(root, []);
    const definitions: [string, Fields][] = [];
    for (const [reference, name] of names) definitions.push([name, convert(this.pieceAt(reference))]);
    return names.size > 0 ? { ...converted, $defs: Object.fromEntries(definitions) } : converted;
  }

  private pieceAt($ref: string): Piece {
    const piece = this.pieces.get($ref) ?? this.pieceOf(this.resolved({ $ref }));
    this.pieces.set($ref, piece);
    return piece;
  }

  private pieceOf(given: Fields): Piece {
    const references: string[] = [];
    const schema = mapSchemas(
      mapSchemas(given, (each) => this.notRequiringReadOnly(each)),
      (each) => asJsonSchema(this.withoutReadOnly(each)),
    );
    mapSchemas(schema, (each) => {
      if (typeof each.$ref === 'string') references.push(each.$ref);
      return each;
    });
    return { schema, size: sizeOf(schema), references };
  }

  /** One part of an `allOf` may require what another makes read-only. */
  private notRequiringReadOnly(schema: Fields): Fields {
    if (!schema.required && !schema.allOf) return schema;
    const readOnly = this.readOnlyIn(schema);
    const relaxed = ({ ...part }: Fields): Fields => {
      if (Array.isArray(part.required))
        part.required = part.required.filter((name) => !readOnly.has(name as string));
      if (Array.isArray(part.allOf)) part.allOf = part.allOf.map((each) => relaxed(objectOf(each)));
      return part;
    };
    return relaxed(schema);
  }

  private withoutReadOnly(schema: Fields): Fields {
    if (!isFields(schema.properties)) return schema;
    const readOnly = this.readOnlyIn({ properties: schema.properties });
    const writable = Object.entries(schema.properties).filter(([name]) => !readOnly.has(name));
    return { ...schema, properties: Object.fromEntries(writable) };
  }
}

const sizeOf = (schema: Fields): number => Buffer.byteLength(JSON.stringify(schema));

/** What stands for a schema that is left out. */
function plain({ type, properties, allOf }: Fields): Fields {
  if ([type].flat().includes('array')) return { type, items: {} };
  return type || properties || allOf ? { type: type ?? 'object' } : {};
}

/** For what is too large with no reference to leave out: ever fewer levels, and at last no descriptions or values. */
function shrunk(schema: Fields): Fields {
  const { $defs: _, ...own } = schema;
  const cut = (inner: unknown, levels: number): unknown => {
    if (!isFields(inner)) return inner;
    if (levels === 0 || inner.$ref) return plain(inner.$ref ? { type: 'object' } : inner);
    return mapFields(inner, (value, key) => {
      if (key === 'properties') return mapFields(objectOf(value), (each) => cut(each, levels - 1));
      if (/^(items|additionalProperties)$/.test(key)) return cut(value, levels - 1);
      return /^(all|any|one)Of$/.test(key) ? [value].flat().map((each) => cut(each, levels - 1)) : value;
    });
  };
  let smaller = schema;
  for (let levels = 8; levels > 0 && sizeOf(smaller) > SCHEMA_BUDGET; levels--)
    smaller = cut(own, levels) as Fields;
  return smaller;
}

/** OpenAPI 3.0 has ways of its own, which a reader of JSON Schema would get wrong. */
function asJsonSchema({ nullable, ...given }: Fields): Fields {
  const schema = Object.fromEntries(Object.entries(given).filter(([key]) => !FOR_OTHER_READERS.test(key)));
  if (!Array.isArray(schema.required)) delete schema.required;
  if (typeof schema.type === 'string') {
    // A model's API refuses all tools for one type such as "date".
    const type = schema.type.toLowerCase();
    if (TYPES.includes(type)) schema.type = type;
    else {
      schema.format ??= schema.type;
      delete schema.type;
    }
  }
  for (const [exclusive, bound] of [
    ['exclusiveMinimum', 'minimum'],
    ['exclusiveMaximum', 'maximum'],
  ] as const) {
    if (schema[exclusive] === true) {
      schema[exclusive] = schema[bound];
      schema[bound] = undefined;
    } else if (schema[exclusive] === false) delete schema[exclusive];
  }
  if (nullable !== true) return schema;
  if (['$ref', 'allOf', 'anyOf', 'oneOf'].some((key) => key in schema)) {
    const { description, readOnly, ...rest } = schema;
    return {
      ...(description !== undefined && { description }),
      ...(readOnly === true && { readOnly }),
      anyOf: [rest, { type: 'null' }],
    };
  }
  if (typeof schema.type === 'string') schema.type = [schema.type, 'null'];
  if (Array.isArray(schema.enum) && !schema.enum.includes(null))
    schema.enum = [...(schema.enum as unknown[]), null];
  return schema;
}

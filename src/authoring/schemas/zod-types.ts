import type { Fields } from '../../protocol/wire.js';
import type { StandardSchema } from './schema.js';

/** As much of a zod schema's inside as is read here. */
interface Zod extends StandardSchema {
  _zod: {
    def: { type: string; valueType?: Zod; checks?: Zod[]; pattern?: RegExp };
    bag?: { Class?: unknown };
    optout?: string;
  };
}

type Io = 'input' | 'output';

/** A Standard Schema as JSON Schema. Types of zod's that JSON lacks get the form that they have on the wire. */
export function jsonSchemaOf(schema: StandardSchema, io: Io): Fields {
  const override = ({ zodSchema, jsonSchema }: { zodSchema: Zod; jsonSchema: Fields }) => {
    Object.assign(jsonSchema, wireFormOf(zodSchema, io));
    // JSON Schema has no flags, so without its own the pattern would say something else.
    const patterns = (zodSchema._zod.def.checks ?? []).flatMap(({ _zod }) => _zod.def.pattern ?? []);
    if (!patterns.some(({ flags }) => /[ims]/.test(flags))) return;
    delete jsonSchema.pattern;
    delete jsonSchema.allOf;
  };
  const libraryOptions = '_zod' in schema ? { unrepresentable: 'any', override } : undefined;
  return schema['~standard'].jsonSchema[io]({ target: 'draft-2020-12', libraryOptions });
}

/** Whether a schema lets a tool return nothing. */
export function allowsNothing(schema: StandardSchema): boolean {
  const { optout, def } = (schema as Partial<Zod>)._zod ?? {};
  return optout === 'optional' || /^(void|undefined|any|unknown)$/.test(def?.type ?? '');
}

function wireFormOf({ _zod: { def, bag } }: Zod, io: Io): Fields | undefined {
  if (def.type === 'date' || bag?.Class === Date) return { type: 'string', format: 'date-time' };
  if (def.type === 'bigint') return { type: 'integer' };
  if (def.type === 'nan') return { type: 'null' };
  if (/^(symbol|function)$/.test(def.type)) throw new Error(`JSON has no ${def.type}`);
  if (def.type !== 'set' && def.type !== 'map') return undefined;
  const { $schema: _, ...inner } = jsonSchemaOf(def.valueType as Zod, io);
  // Its references would point into a document of its own.
  const value = JSON.stringify(inner).includes('"$ref"') ? {} : inner;
  return def.type === 'set'
    ? { type: 'array', items: value }
    : { type: 'object', additionalProperties: value };
}

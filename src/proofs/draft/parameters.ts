import { facetsOf } from '../../authoring/schemas/subschemas.js';
import { isFields, objectOf, type Fields } from '../../protocol/wire.js';
import { wordsOf } from './words.js';

const MAX_DEPTH = 4;
const SETS = /^(update|set|change|edit|patch|modify|modifies|rename)s?$/;

/** One value that a tool takes, however deep in its arguments. A list stands for its first item. */
export interface Parameter {
  path: string[];
  name: string;
  /** Its schema, with those of its branches and references merged in. */
  schema: Fields;
  type: string;
  /** The path of the innermost part around it that may be left out, or undefined where the call needs it. */
  optionalAt?: string;
}

export interface Tool {
  name: string;
  description: string;
  parameters: Parameter[];
}

export function toolOf(name: string, description: string, root: Fields): Tool {
  const walk = (given: Fields, path: string[], optionalAt?: string): Parameter[] => {
    const facets = facetsOf(given, root);
    const types = facets.flatMap(({ type }) => type ?? []).filter((type) => type !== 'null') as string[];
    const schema = Object.assign({}, ...facets.toReversed()) as Fields;
    const properties = Object.assign(
      {},
      ...facets.toReversed().map((each) => objectOf(each.properties)),
    ) as Fields;
    const scalar = types.find((type) => type !== 'object' && type !== 'array');
    const own = { path, name: path.findLast((key) => key !== '0') ?? '', schema, optionalAt };
    if (schema.readOnly === true) return [];
    if (scalar && path.length > 0) return [{ ...own, type: scalar }];
    if (path.length >= MAX_DEPTH) return [{ ...own, type: 'object' }];
    if (Object.keys(properties).length > 0) {
      const required = facets.flatMap((each) =>
        Array.isArray(each.required) ? (each.required as string[]) : [],
      );
      return Object.entries(properties).flatMap(([key, inner]) => {
        const isNeeded = required.includes(key) && objectOf(inner).default === undefined;
        return walk(objectOf(inner), [...path, key], isNeeded ? optionalAt : [...path, key].join('.'));
      });
    }
    if (isFields(schema.items)) return walk(schema.items, [...path, '0'], optionalAt);
    return path.length > 0
      ? [{ ...own, type: types[0] ?? (schema.enum || optionalAt === undefined ? 'string' : 'object') }]
      : [];
  };
  return { name, description, parameters: walk(root, []) };
}

/** Whether a tool's job is to set the fields that it is given. */
export function setsFields({ name, description }: Tool): boolean {
  return [name, description].some((text) => SETS.test(wordsOf(text)[0] ?? ''));
}

export const isRequired = ({ optionalAt }: Parameter): boolean => optionalAt === undefined;

/** Those that a call must have if it has `parameter`, with that one. */
export function withCompanions({ parameters }: Tool, parameter: Parameter): Parameter[] {
  const isAround = ({ optionalAt }: Parameter) => `${parameter.path.join('.')}.`.startsWith(`${optionalAt}.`);
  return parameters.filter((each) => each === parameter || (!isRequired(each) && isAround(each)));
}

export function choicesOf({ schema }: Parameter): unknown[] | undefined {
  const choices = 'const' in schema ? [schema.const] : (schema.enum as unknown[] | undefined);
  return choices?.filter((each) => each !== null);
}

/** A key as the parameter's type wants it. */
export function asTypeOf({ type }: Parameter, key: unknown): unknown {
  if (type === 'string') return String(key);
  return /^(integer|number)$/.test(type) && /^\d+$/.test(String(key)) ? Number(key) : key;
}

export function argumentsFrom(values: Iterable<readonly [Parameter, unknown]>): Fields {
  const args: Fields = {};
  for (const [{ path }, value] of values) {
    let holder = args;
    for (const [at, key] of path.slice(0, -1).entries())
      holder = (holder[key] ??= path[at + 1] === '0' ? [] : {}) as Fields;
    holder[path.at(-1) as string] = value;
  }
  return args;
}

import { quote, StartupError } from '../../../protocol/errors.js';
import { valueToJson } from '../../../protocol/json.js';
import { isFields, objectOf, type Fields } from '../../../protocol/wire.js';
import { isJsonType, isTextType } from './media-types.js';
import type { OpenApiDocument, Operation } from './openapi.js';
import { segmentOf } from './requests.js';
import { invalid, parametersIn } from './routes.js';
import { isCredential, mayBeAnArgument } from './security.js';
import { headerOf, pairsOf, pathSegmentOf, STYLES, textOfScalar, type Style } from './styles.js';

const TEXT_OF_TYPE: Record<string, RegExp> = {
  integer: /^-?\d+$/,
  number: /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i,
  boolean: /^(true|false)$/,
  null: /(?!)/,
};
const UUID = /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i;

type Resolve = (value: unknown) => Fields;

/** A path, query, header or cookie parameter, which writes a value as its document says. */
export class Parameter implements Style {
  readonly name: string;
  readonly location: string;
  readonly style: string;
  readonly explode: boolean;
  readonly allowReserved: boolean;
  readonly isRequired: boolean;
  readonly schema: Fields;
  argument: string;
  /** With `content`, the value is one text of this media type. */
  private readonly type?: string;

  constructor(
    fields: Fields,
    private readonly resolved: Resolve,
  ) {
    const [[type, media] = []] = Object.entries(objectOf(fields.content));
    const styles = STYLES[fields.in as string] as string[];
    this.argument = this.name = String(fields.name);
    this.location = fields.in as string;
    this.style = (type === undefined && (fields.style as string | undefined)) || (styles[0] as string);
    this.explode = typeof fields.explode === 'boolean' ? fields.explode : this.style === 'form';
    this.allowReserved = fields.allowReserved === true;
    this.isRequired = fields.required === true || this.location === 'path';
    const { description } = fields;
    this.schema = {
      ...objectOf(fields.schema ?? objectOf(media).schema),
      ...(description ? { description } : {}),
    };
    this.type = type;
    if (!styles.includes(this.style))
      throw new StartupError(
        `its ${this.location} parameter ${quote(this.name)} has the style ${quote(String(this.style))}, which is not one of ${styles.join(', ')}.`,
      );
    if (type !== undefined && !isJsonType(type) && !(isTextType(type) && this.takes('string')))
      throw new StartupError(
        `its parameter ${quote(this.name)} is sent as ${type}, and only JSON or text can be.`,
      );
  }

  segmentOf(given: unknown): string {
    if (given === undefined || given === null) throw invalid(`${this.argument} is required.`);
    const value = this.valueOf(given);
    const isList = Array.isArray(value) && this.declares('array');
    if (isList || (isFields(value) && this.declares('object'))) {
      for (const member of Object.values(value)) segmentOf(this.argument, member);
      if (isList)
        for (const item of value)
          this.requireFit(item, this.branchesOf(this.schema).find((each) => each.items)?.items);
    } else {
      segmentOf(this.argument, value);
      if (this.type === undefined) this.requireFit(value, this.schema);
    }
    return pathSegmentOf(this, value);
  }

  pairsOf(given: unknown): string[] {
    return pairsOf(this, this.valueOf(given));
  }

  headerOf(given: unknown): string {
    return headerOf(this, this.valueOf(given));
  }

  /** An object in place of a text, or the reverse, would be sent under keys that the application doesn't read. */
  private valueOf(given: unknown): unknown {
    if (this.type !== undefined && isJsonType(this.type)) return valueToJson(given);
    const isObject = isFields(given) && textOfScalar(given) === undefined;
    if (isObject && !this.takes('object')) throw invalid(`${this.argument} must not be an object.`);
    const types = this.typesOf(this.schema);
    const takesOnlyObjects =
      types.length > 0 ? types.every((type) => /^(object|null)$/.test(type)) : this.style === 'deepObject';
    if (!isObject && takesOnlyObjects) throw invalid(`${this.argument} must be an object.`);
    return given;
  }

  /** The application may have a route that its document lacks, such as `/users/export` beside `/users/{id}`. */
  private requireFit(value: unknown, schema: unknown): void {
    const text = textOfScalar(value) as string;
    const fits = (branch: Fields) =>
      [branch.type ?? 'string'].flat().some((type) => TEXT_OF_TYPE[type as string]?.test(text) ?? true) &&
      (!Array.isArray(branch.enum) || branch.enum.map(String).includes(text)) &&
      (branch.format !== 'uuid' || UUID.test(text));
    const branches = this.branchesOf(schema);
    if (branches.length === 0 || branches.some(fits)) return;
    const kinds = branches.map(({ type, format, enum: values }) =>
      values ? `one of ${valueToJson(values)}` : String(format === 'uuid' ? format : type),
    );
    throw invalid(`${this.argument} must be ${kinds.join(' or ')}, not ${quote(text)}.`);
  }

  private declares(type: string): boolean {
    return this.typesOf(this.schema).includes(type);
  }

  private takes(type: string): boolean {
    return this.typesOf(this.schema).length === 0 || this.declares(type);
  }

  private typesOf(schema: unknown): string[] {
    return this.branchesOf(schema).flatMap(
      ({ type, properties }) => (type ?? (properties ? 'object' : [])) as string[],
    );
  }

  private branchesOf(schema: unknown): Fields[] {
    return branchesOf(schema, this.resolved).filter((each) => each.type || each.enum || each.properties);
  }
}

/** A schema, and those in its `allOf`, `anyOf` and `oneOf`. */
export function branchesOf(schema: unknown, resolved: Resolve): Fields[] {
  const found = new Map<unknown, Fields>([[objectOf(schema).$ref ?? schema, resolved(schema)]]);
  for (const { allOf, anyOf, oneOf } of found.values())
    for (const each of [allOf, anyOf, oneOf].flat().filter(isFields))
      if (!found.has(each.$ref ?? each)) found.set(each.$ref ?? each, resolved(each));
  return [...found.values()];
}

/** The parameters that an agent may give. */
export function parametersOf(
  operation: Operation,
  resolved: Resolve,
  document?: OpenApiDocument,
): Parameter[] {
  const inPath = parametersIn(operation.path);
  const keyOf = (each: Fields) =>
    `${String(each.in)} ${each.in === 'header' ? String(each.name).toLowerCase() : String(each.name)}`;
  const all: Fields[] = [
    ...inPath.map((name) => ({ name, in: 'path', schema: { type: 'string' } })),
    ...operation.parameters.map(resolved),
  ];
  // An operation's own parameter comes after its path's, and replaces it.
  return [...new Map(all.map((each) => [keyOf(each), each])).values()]
    .filter(({ name, in: location, required }) => {
      if (location === 'path') return inPath.includes(String(name));
      if (location === 'query') return !isMethodOverride(String(name));
      if (location === 'header') return required === true && mayBeAnArgument(String(name), document);
      if (location === 'cookie') return required === true && !isCredential(String(name), document);
      if (location === undefined) return false;
      throw new StartupError(
        `its parameter ${quote(String(name))} is in ${quote(valueToJson(location))}, where OpenAPI 3.0 and 3.1 have none.`,
      );
    })
    .map((each) => new Parameter(each, resolved));
}

/** Middleware such as method-override would call another route. */
export const isMethodOverride = (key: string): boolean => /^\[?_method(\]|\[|$)/i.test(key);

import { closest } from 'fastest-levenshtein';
import type { RouteToolOptions } from '../../../authoring/app.js';
import { messageOf, quote, StartupError } from '../../../protocol/errors.js';
import { isFields, objectOf, type Fields } from '../../../protocol/wire.js';
import { ARGUMENT_NAME, argumentNames } from './argument-names.js';
import { FORM, MULTIPART } from './media-types.js';
import type { OpenApiDocument, Operation } from './openapi.js';
import { isMethodOverride, parametersOf, type Parameter } from './parameters.js';
import { RequestBody } from './request-body.js';
import type { Written } from './requests.js';
import { invalid, isRead, textOf } from './routes.js';
import { plainPairsOf } from './styles.js';

const TYPES = { json: 'application/json', form: FORM, multipart: MULTIPART };

/** One object of arguments for a route: its parameters, and its body or that body's fields. */
export class RouteArguments {
  readonly parameters: Parameter[];
  private readonly body?: RequestBody;
  /** Whether the body stands under the argument `body`. */
  private readonly isNested: boolean;
  /** The names of the body's fields, by their arguments. */
  private readonly fields = new Map<string, string>();
  /** Whether the author's input, or else nothing at all, says what a write takes. */
  private readonly hasUndocumentedBody: boolean;

  /** With `ownInput`, the document's schemas are not needed, so they may be anywhere. */
  constructor(
    private readonly document: OpenApiDocument | undefined,
    private readonly operation: Operation,
    private readonly ownInput?: Pick<RouteToolOptions, 'encoding'>,
  ) {
    const resolved = (value: unknown) =>
      document?.resolved(value, ownInput ? 'skip' : 'refuse') ?? objectOf(value);
    this.parameters = this.naming(() => parametersOf(operation, resolved, document));
    this.naming(() => this.requireOwnHost());
    const documented = this.naming(() => resolved(operation.fields.requestBody));
    const encoding = ownInput?.encoding;
    const hasQuery = this.parameters.some(({ location }) => location === 'query');
    this.hasUndocumentedBody =
      !encoding &&
      Object.keys(objectOf(documented.content)).length === 0 &&
      /^P/.test(operation.method) &&
      (!!ownInput || !hasQuery);
    const fields =
      encoding || this.hasUndocumentedBody ? { content: { [TYPES[encoding ?? 'json']]: {} } } : documented;
    if (Object.keys(objectOf(fields.content)).length > 0)
      this.body = this.naming(() => new RequestBody(fields, resolved));
    const inBody = Object.keys(this.body?.shape?.properties ?? {}).filter((name) => !isMethodOverride(name));
    const names = this.parameters.map(({ name }) => name);
    this.isNested =
      this.body !== undefined && (!this.body.shape || names.some((name) => inBody.includes(name)));
    const own = this.isNested ? ['body'] : inBody;
    const plain = argumentNames([...own, ...names]);
    this.parameters.forEach((parameter, at) => (parameter.argument = plain[own.length + at] as string));
    if (!this.isNested) inBody.forEach((name, at) => this.fields.set(plain[at] as string, name));
  }

  get schema(): Fields {
    const { body, parameters } = this;
    const properties = parameters.map(({ argument, name, schema }) => [
      argument,
      aliased(schema, argument, name),
    ]);
    const required = parameters.filter(({ isRequired }) => isRequired).map(({ argument }) => argument);
    if (this.isNested) properties.push(['body', objectOf(body?.schema)]);
    if (this.isNested && body?.isRequired) required.push('body');
    for (const [argument, name] of this.fields) {
      properties.push([argument, aliased(objectOf(body?.shape?.properties[name]), argument, name)]);
      if (body?.shape?.required.includes(name)) required.push(argument);
    }
    const schema = {
      type: 'object',
      properties: Object.fromEntries(properties) as Fields,
      ...(required.length > 0 && { required }),
    };
    return this.naming(() => (this.document as OpenApiDocument).schemas.standalone(schema));
  }

  write(args: Fields): Written {
    const rest = new Map(Object.entries(args).filter(([, value]) => value !== undefined));
    const written = {
      segments: new Map<string, string>(),
      pairs: [] as string[],
      headers: {} as Record<string, string>,
    };
    const cookies: string[] = [];
    for (const parameter of this.parameters) {
      const { argument, name, location } = parameter;
      // An author's input may keep a name that is not plain.
      const key = rest.has(argument) || ARGUMENT_NAME.test(name) ? argument : name;
      const value = rest.get(key);
      rest.delete(key);
      if (location === 'path') written.segments.set(name, parameter.segmentOf(value));
      else if (value === undefined || value === null) continue;
      else if (location === 'header') written.headers[name.toLowerCase()] = parameter.headerOf(value);
      else if (location === 'cookie') cookies.push(...parameter.pairsOf(value));
      else written.pairs.push(...this.checked(argument, parameter.pairsOf(value), parameter));
    }
    if (cookies.length > 0) written.headers.cookie = cookies.join('; ');
    const body = this.takeBody(rest);
    for (const [name, value] of rest) {
      if (this.ownInput && !this.isNested) {
        if (value !== null) written.pairs.push(...this.checked(name, plainPairsOf(name, value)));
      } else if (value !== null) throw this.noPlaceFor(name);
    }
    if (Object.keys(objectOf(body)).some(isMethodOverride)) throw invalid('_method is not an argument.');
    return { ...written, body: body === undefined ? undefined : this.body?.write(body) };
  }

  /** Takes the body's arguments out of `rest`. */
  private takeBody(rest: Map<string, unknown>): unknown {
    const { body, isNested } = this;
    if (!body) return undefined;
    const { shape } = body;
    // Given whole where its fields are the arguments, a body would be stored as a field that nothing reads.
    const isWhole = this.fields.size > 0 && !this.fields.has('body') && isFields(rest.get('body'));
    if (this.ownInput ? isNested && rest.has('body') : isNested || isWhole) {
      const whole = rest.get('body');
      rest.delete('body');
      return whole;
    }
    const fields = [...rest].flatMap(([argument, value]): [string, unknown][] => {
      const name = this.fields.get(argument) ?? argument;
      if (!this.ownInput && shape) {
        if (shape.readOnly.has(name)) throw invalid(`${name} is read-only.`);
        const isDeclared = Object.hasOwn(shape.properties, name);
        if (!isDeclared && (!shape.isOpen || this.isWithheld(name))) return [];
      }
      rest.delete(argument);
      return [[name, value]];
    });
    const isExpected = body.isRequired || (/^P/.test(this.operation.method) && !this.hasUndocumentedBody);
    return fields.length > 0 || isExpected || (this.ownInput && /^P/.test(this.operation.method))
      ? Object.fromEntries(fields)
      : undefined;
  }

  /** Whether `name` is a header or cookie of the route's that is no argument. */
  private isWithheld(name: string): boolean {
    return this.operation.parameters.some((each) => {
      const parameter = this.document?.resolved(each, 'skip') ?? each;
      return String(parameter.name).toLowerCase() === name.toLowerCase();
    });
  }

  /** An exploded object chooses its own keys, and an empty list has none. */
  private checked(argument: string, pairs: string[], own?: Parameter): string[] {
    if (pairs.length === 0 && !isRead(this.operation))
      throw invalid(
        `${argument} is empty, which a query can't tell from a missing filter. Leave it out, or fill it.`,
      );
    for (const key of pairs.map((pair) => decodeURIComponent(pair.replace(/=.*/s, '')))) {
      const isAnothers =
        key !== own?.name &&
        this.parameters.some(({ name, location }) => location === 'query' && name === key);
      const isCredential =
        key !== (own?.name ?? argument) &&
        Object.values(this.document?.schemes ?? {}).some(({ name }) => name === key);
      if (isMethodOverride(key) || isAnothers || isCredential)
        throw invalid(`${argument} must not set ${key}.`);
    }
    return pairs;
  }

  private noPlaceFor(name: string): Error {
    const known = [...this.parameters.map(({ argument }) => argument), ...this.fields.keys()];
    const hint = this.isNested
      ? ' The fields of the body go under "body".'
      : known.length > 0
        ? ` The nearest is ${quote(closest(name.slice(0, 100), known))}.`
        : '';
    return invalid(`${quote(name)} is not an argument.${hint}`);
  }

  private requireOwnHost(): void {
    const host = this.operation.server?.host;
    const usual = this.document?.server.host;
    if (host && usual && host !== usual)
      throw new StartupError(`its server is ${host}, and tools call only the application at ${usual}.`);
  }

  /** Puts the route into a fault that `job` finds. */
  private naming<T>(job: () => T): T {
    try {
      return job();
    } catch (error) {
      if (!(error instanceof StartupError || error instanceof RangeError)) throw error;
      const fault =
        error instanceof RangeError
          ? 'its schemas are nested too deeply, or contain themselves.'
          : messageOf(error);
      throw new StartupError(`The route ${quote(textOf(this.operation))} can't be a tool: ${fault}`);
    }
  }
}

/** An argument says what the application calls it, since the application's messages do. */
function aliased(schema: Fields, argument: string, name: string): Fields {
  if (argument === name) return schema;
  const { description } = schema;
  return {
    ...schema,
    description: `${typeof description === 'string' ? `${description} ` : ''}(Sent as ${name}.)`,
  };
}

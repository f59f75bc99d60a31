import type { RequestParts } from '../../../authoring/app.js';
import { quote, StartupError } from '../../../protocol/errors.js';
import { isFields, objectOf, type Fields } from '../../../protocol/wire.js';
import type { OpenApiDocument, Operation } from './openapi.js';
import { isJsonType } from './replies.js';
import { invalid, parametersIn, textOf } from './routes.js';

interface Shape {
  properties: Fields;
  required: string[];
}

/** One object of arguments for a route: its path and query parameters, and its JSON body's fields. */
export class RouteArguments {
  private readonly inPath: string[];
  private readonly inQuery: string[];
  private readonly parameters: Fields[];
  /** Undefined where the document gives the route no body. */
  private readonly body?: { type: string; schema: unknown; isRequired: boolean; shape?: Shape };
  /** Whether the body stands under the argument `body`. */
  private readonly isNested: boolean;

  /** With `hasOwnInput`, the document's schemas are not needed, so they may be anywhere. */
  constructor(
    private readonly document: OpenApiDocument,
    private readonly operation: Operation,
    private readonly hasOwnInput = false,
  ) {
    this.parameters = operation.parameters
      .map((each) => this.resolved(each))
      .filter((each) => each.in === 'path' || each.in === 'query');
    this.inPath = parametersIn(operation.path);
    this.inQuery = this.parameters.filter((each) => each.in === 'query').map(({ name }) => String(name));
    this.body = this.readBody();
    const names = [...this.inPath, ...this.inQuery];
    const { shape } = this.body ?? {};
    this.isNested =
      this.body !== undefined && (!shape || names.some((name) => Object.hasOwn(shape.properties, name)));
    if (this.isNested && names.includes('body'))
      throw this.unusable('has a parameter named body beside its body');
  }

  get schema(): Fields {
    const properties = new Map<string, unknown>(this.inPath.map((name) => [name, { type: 'string' }]));
    const required = new Set(this.inPath);
    // An operation's own parameter comes after its path's, and replaces it.
    for (const { name, schema, content, description, required: isRequired } of this.parameters) {
      const [media] = Object.values(objectOf(content)) as Fields[];
      properties.set(String(name), {
        ...((schema ?? media?.schema) as Fields),
        ...(description ? { description } : {}),
      });
      if (isRequired) required.add(String(name));
      else if (!this.inPath.includes(String(name))) required.delete(String(name));
    }
    if (this.isNested) {
      properties.set('body', this.body?.schema ?? {});
      if (this.body?.isRequired) required.add('body');
    } else {
      for (const [name, schema] of Object.entries(this.body?.shape?.properties ?? {}))
        properties.set(name, schema);
      for (const name of this.body?.shape?.required ?? []) required.add(name);
    }
    return this.document.standalone({
      type: 'object',
      properties: Object.fromEntries(properties),
      ...(required.size > 0 && { required: [...required] }),
    });
  }

  partsOf(args: Fields): RequestParts {
    const { inPath, inQuery, isNested } = this;
    const only = (keep: (name: string) => boolean) =>
      Object.fromEntries(Object.entries(args).filter(([name]) => keep(name)));
    const rest = only(
      (name) => !inPath.includes(name) && !inQuery.includes(name) && !(isNested && name === 'body'),
    );
    // Middleware such as method-override would call another route.
    if ('_method' in rest) throw invalid('_method is not an argument.');
    const [params, query] = [only((name) => inPath.includes(name)), only((name) => inQuery.includes(name))];
    const hasRest = Object.keys(rest).length > 0;
    // A document often leaves out the body of a route that has one.
    const takesBody = this.body !== undefined || (hasRest && /^P/.test(this.operation.method));
    const given = isNested
      ? args.body === undefined && hasRest && this.body?.shape
        ? {}
        : args.body
      : takesBody
        ? {}
        : undefined;
    const [body, more] = isFields(given) ? [{ ...rest, ...given }, {}] : [given, rest];
    const headers =
      body !== undefined && this.body && isJsonType(this.body.type)
        ? { 'content-type': this.body.type }
        : undefined;
    return { params, query: { ...query, ...more }, body, headers };
  }

  private readBody(): RouteArguments['body'] {
    const { content, required } = this.resolved(this.operation.fields.requestBody);
    const types = Object.keys(objectOf(content));
    if (types.length === 0) return undefined;
    const type = types.find(isJsonType) ?? types.find((each) => /^(application|\*)\/\*$/.test(each));
    if (!type) throw this.unusable(`takes ${types.join(' or ')}, and a tool can send only JSON`);
    const { schema } = this.resolved((content as Fields)[type]);
    return { type, schema, isRequired: required === true, shape: this.shapeOf(schema, 0) };
  }

  /** Undefined where the schema is not that of one kind of object. */
  private shapeOf(given: unknown, depth: number): Shape | undefined {
    const { type = 'object', properties, required, allOf, oneOf, anyOf, items } = this.resolved(given);
    if (![type].flat().includes('object') || oneOf || anyOf || items || depth > 20) return undefined;
    const parts = [allOf ?? []].flat().map((each) => this.shapeOf(each, depth + 1));
    if (parts.includes(undefined)) return undefined;
    const all = [
      ...parts,
      { properties, required: Array.isArray(required) ? required.map(String) : [] },
    ] as Shape[];
    return {
      properties: Object.assign({}, ...all.map((each) => each.properties)) as Fields,
      required: all.flatMap((each) => each.required),
    };
  }

  private resolved(value: unknown): Fields {
    return this.document.resolved(value, this.hasOwnInput ? 'skip' : 'refuse');
  }

  private unusable(fault: string): StartupError {
    return new StartupError(`The route ${quote(textOf(this.operation))} can't be a tool: it ${fault}.`);
  }
}

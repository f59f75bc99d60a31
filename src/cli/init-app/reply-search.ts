import type { OpenApiDocument, Operation } from '../../features/app/routes/openapi.js';
import { messageOf } from '../../protocol/errors.js';
import { objectOf, type Fields } from '../../protocol/wire.js';
import {
  isAmbiguousName,
  isCredentialName,
  isNumericCredentialName,
} from '../../features/app/routes/credential-names.js';

const SUBSCHEMAS = [
  ...['allOf', 'anyOf', 'oneOf', 'then', 'else'],
  ...['items', 'prefixItems', 'contains', 'additionalProperties', 'unevaluatedProperties'],
];

/** A schema, a reference to one, or an object in an example. */
interface Part {
  /** The parts that hold this one. */
  holders: Part[];
  cause?: string;
}

type Kind = 'schema' | 'example';

const causeOf = (name: string) => `its reply may hold a credential: ${name}`;

/**
 * Finds credentials in the replies of a document's routes. Each part is read once for all routes, and a find is passed
 * up to whatever holds it, so cycles and long chains of references cost no more than their size.
 */
export class ReplySearch {
  private readonly parts = { schema: new Map<unknown, Part>(), example: new Map<unknown, Part>() };
  private readonly unread: { kind: Kind; value: object | string; part: Part }[] = [];

  constructor(private readonly document: OpenApiDocument) {}

  /** Why the route's reply is unsafe to show to a model, if it is. */
  causeFor({ fields }: Operation): string | undefined {
    const route: Part = { holders: [] };
    for (const [status, given] of Object.entries(objectOf(fields.responses))) {
      if (/^([45]|x-)/.test(status)) continue;
      const { headers, content } = this.document.resolved(given);
      const header = Object.keys(objectOf(headers)).find(isCredentialName);
      if (header) return causeOf(header);
      if (status.startsWith('3')) continue;
      for (const media of Object.values(objectOf(content))) this.readMedia(objectOf(media), route);
    }
    this.readAll();
    return route.cause;
  }

  private readMedia({ schema, example, examples }: Fields, route: Part): void {
    this.link('schema', schema, route);
    this.link('example', example, route);
    for (const named of Object.values(objectOf(examples)))
      this.link('example', this.document.resolved(named).value, route);
  }

  private readAll(): void {
    for (let next = this.unread.pop(); next; next = this.unread.pop()) {
      const { kind, value, part } = next;
      try {
        if (kind === 'example') this.readExample(value as object, part);
        else if (typeof value === 'string') this.readSchema(this.document.resolved({ $ref: value }), part);
        else this.readSchema(value as Fields, part);
      } catch (error) {
        // Such as a reference to another file, which might hold anything.
        this.mark(part, `its reply can't be checked for credentials: ${messageOf(error)}`);
      }
    }
  }

  private readSchema(schema: Fields, part: Part): void {
    if (schema.writeOnly === true) return;
    if (schema.format === 'password') this.mark(part, causeOf('password'));
    if (typeof schema.$ref === 'string') this.hold('schema', schema.$ref, part);
    for (const [name, field] of Object.entries(objectOf(schema.properties))) {
      if (isCredentialName(name) && mayHoldCredential(name, this.branchesOf(field)))
        this.mark(part, causeOf(name));
      this.link('schema', field, part);
    }
    const inner = SUBSCHEMAS.flatMap((keyword) => schema[keyword]);
    for (const each of [...inner, ...Object.values(objectOf(schema.patternProperties))])
      this.link('schema', each, part);
    for (const variant of Object.values(objectOf(objectOf(schema.discriminator).mapping)))
      if (typeof variant === 'string')
        this.hold('schema', /[#/]/.test(variant) ? variant : `#/components/schemas/${variant}`, part);
    this.link('example', schema.example, part);
    this.link('example', schema.examples, part);
  }

  /** The schemas that give a field's type. A nullable reference is often wrapped in a list of them. */
  private branchesOf(field: unknown): Fields[] {
    const schema = this.document.resolved(field);
    const branches = [schema.anyOf ?? schema.oneOf ?? schema.allOf ?? {}].flat();
    return branches.map((branch) => ({ ...schema, ...this.document.resolved(branch) }));
  }

  private readExample(example: object, part: Part): void {
    for (const [name, value] of Object.entries(example)) {
      if (isCredentialName(name) && mayHoldCredential(name, [{ type: typeof value }]))
        this.mark(part, causeOf(name));
      this.link('example', value, part);
    }
  }

  private link(kind: Kind, value: unknown, holder: Part): void {
    if (typeof value === 'object' && value !== null) this.hold(kind, value, holder);
  }

  /** A string is a `$ref`. */
  private hold(kind: Kind, value: object | string, holder: Part): void {
    let part = this.parts[kind].get(value);
    if (!part) {
      part = { holders: [] };
      this.parts[kind].set(value, part);
      this.unread.push({ kind, value, part });
    }
    part.holders.push(holder);
    if (part.cause) this.mark(holder, part.cause);
  }

  private mark(found: Part, cause: string): void {
    const waiting = [found];
    for (let part = waiting.pop(); part; part = waiting.pop()) {
      if (part.cause) continue;
      part.cause = cause;
      for (const holder of part.holders) waiting.push(holder);
    }
  }
}

/** Whether a field with a credential's name has a type that could hold one. */
function mayHoldCredential(name: string, branches: Fields[]): boolean {
  return branches
    .filter((branch) => branch.writeOnly !== true && !branch.enum && branch.format !== 'date-time')
    .flatMap((branch) => branch.type)
    .some((type) => {
      if (type === 'integer' || type === 'number') return isNumericCredentialName(name);
      if (type === 'object') return !isAmbiguousName(name);
      return type !== 'boolean' && type !== 'null';
    });
}

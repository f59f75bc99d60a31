import { isFields, type Fields } from '../../protocol/wire.js';
import { facetsOf } from '../schemas/subschemas.js';

const plain = (name: string) =>
  name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_-]+/g, '');

/** What a task's schema says of one place in a task. Where it says nothing, `types` is empty. */
export class Field {
  readonly types: Set<unknown>;
  readonly choices: unknown[];
  private readonly facets: Fields[];
  private readonly children = new Map<string, Field>();

  constructor(
    schemas: unknown[],
    private readonly root = schemas[0] as Fields,
    readonly isRequired = true,
  ) {
    this.facets = schemas.filter(isFields).flatMap((schema) => facetsOf(schema, root));
    this.types = new Set(
      this.facets.flatMap(({ type, nullable }) => [type ?? [], nullable ? 'null' : []].flat()),
    );
    this.choices = this.facets.flatMap((facet) => facet.enum ?? facet.const ?? []);
  }

  get names(): string[] {
    return [...new Set(this.facets.flatMap(({ properties = {} }) => Object.keys(properties as Fields)))];
  }

  get item(): Field {
    return new Field(
      this.facets.map(({ items }) => items),
      this.root,
    );
  }

  /** The property that a header stands for, whatever its case and spacing: `Order ID` is `order_id` or `orderId`. */
  named(header: string): string | undefined {
    const { names } = this;
    const near = names.filter((name) => plain(name) === plain(header));
    return names.includes(header) ? header : near.length === 1 ? near[0] : undefined;
  }

  at(name: string): Field {
    let child = this.children.get(name);
    if (child) return child;
    const schemas = this.facets.map(({ properties = {}, additionalProperties }) =>
      Object.hasOwn(properties as Fields, name) ? (properties as Fields)[name] : additionalProperties,
    );
    const isRequired = this.facets.some(({ required }) => Array.isArray(required) && required.includes(name));
    this.children.set(name, (child = new Field(schemas, this.root, isRequired)));
    return child;
  }

  get isText(): boolean {
    return this.types.size === 0 || this.types.has('string');
  }

  get isDate(): boolean {
    return this.facets.some(({ format }) => format === 'date' || format === 'date-time');
  }

  get isNumber(): boolean {
    return this.types.has('number') || this.types.has('integer');
  }
}

import { referredTo } from '../../authoring/schemas/subschemas.js';
import { toJson } from '../../protocol/json.js';
import { isFields, objectOf, type Fields } from '../../protocol/wire.js';
import type { CompiledTool } from '../../engine/definition/tools.js';

const IDENTIFIER = /^[A-Za-z_$][\w$]*$/;
const SCALARS = ['string', 'number', 'boolean', 'null'];

/** The tools as TypeScript would declare them. Bounds and formats are left to each tool's own schema. */
export function signaturesOf(tools: CompiledTool[]): string {
  const types = new Types();
  const lines = tools.map(({ name, description, input, output }) => {
    const args = types.of(input.jsonSchema);
    const value = output
      ? types.of(output.jsonSchema) + (output.allowsNothing ? ' | undefined' : '')
      : 'unknown';
    const member = IDENTIFIER.test(name) ? `.${name}` : `[${toJson(name)}]`;
    return `${comment(description, '\n')}tools${member}(${args === '{}' ? '' : `args: ${args}`}): Promise<${value}>`;
  });
  return [...types.declarations, ...lines].join('\n');
}

/** Whatever is referred to gets a name, which keeps a recursive schema finite and a shared one short. */
class Types {
  readonly declarations: string[] = [];
  private readonly names = new Map<Fields, string>();

  of(schema: unknown, root = schema as Fields): string {
    if (!isFields(schema)) return schema === false ? 'never' : 'unknown';
    if ('const' in schema) return toJson(schema.const);
    if (Array.isArray(schema.enum)) return union(schema.enum.map((value) => toJson(value)));
    const each = (list: unknown) => (Array.isArray(list) ? list.map((inner) => this.of(inner, root)) : []);
    const implied = schema.properties ? ['object'] : schema.items ? ['array'] : [];
    const kinds = [schema.type ?? implied, schema.nullable === true ? 'null' : []].flat();
    const parts = [
      this.referred(schema, root),
      union(kinds.map((kind) => this.ofKind(kind, schema, root))),
      union(each(schema.anyOf)),
      union(each(schema.oneOf)),
      ...each(schema.allOf),
    ].filter((part) => part !== '' && part !== 'unknown');
    const telling = parts.length > 1 ? parts.filter((part) => part !== 'object') : parts;
    return (telling.length > 1 ? telling.map(grouped).join(' & ') : telling[0]) ?? 'unknown';
  }

  private referred(schema: Fields, root: Fields): string {
    const target = referredTo(schema, root);
    if (!target) return '';
    const known = this.names.get(target);
    if (known) return known;
    const name = `Type${this.names.size + 1}`;
    this.names.set(target, name);
    const type = this.of(target, root);
    this.declarations.push(`${comment(target.description, '\n')}type ${name} = ${type}`);
    return name;
  }

  private ofKind(kind: unknown, schema: Fields, root: Fields): string {
    if (kind === 'object') return this.ofObject(schema, root);
    if (kind === 'integer') return 'number';
    if (kind !== 'array') return SCALARS.find((scalar) => scalar === kind) ?? 'unknown';
    const [first, rest] = Array.isArray(schema.items)
      ? [schema.items, schema.additionalItems]
      : [schema.prefixItems, schema.items];
    const list = `${grouped(this.of(rest, root))}[]`;
    if (!Array.isArray(first)) return list;
    return `[${[...first.map((item) => this.of(item, root)), ...(rest ? [`...${list}`] : [])].join(', ')}]`;
  }

  private ofObject({ properties, required, additionalProperties: others }: Fields, root: Fields): string {
    const members = Object.entries(objectOf(properties)).map(([key, schema]) => {
      const { description, default: usual } = objectOf(schema);
      const notes = [description, usual !== undefined && `Default: ${toJson(usual)}`].filter(Boolean);
      const mark = Array.isArray(required) && required.includes(key) ? '' : '?';
      return `${comment(notes.join(' '), ' ')}${IDENTIFIER.test(key) ? key : toJson(key)}${mark}: ${this.of(schema, root)}`;
    });
    if (others) members.push(`[key: string]: ${this.of(others, root)}`);
    if (members.length > 0) return `{ ${members.join('; ')} }`;
    return properties || others === false ? '{}' : 'object';
  }
}

const union = (types: string[]) => [...new Set(types)].join(' | ');

const grouped = (type: string) => (/ [|&] /.test(type) ? `(${type})` : type);

function comment(text: unknown, after: string): string {
  if (typeof text !== 'string' || text === '') return '';
  return `/** ${text.replace(/\s+/g, ' ').replaceAll('*/', '* /').trim()} */${after}`;
}

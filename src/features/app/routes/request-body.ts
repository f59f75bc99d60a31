import { StartupError } from '../../../protocol/errors.js';
import { valueToJson } from '../../../protocol/json.js';
import { isFields, objectOf, type Fields } from '../../../protocol/wire.js';
import { jsonBody, multipartBody, type Body, type Part } from './bodies.js';
import { FILE_SCHEMA, fileOf, isFile, isFileSchema } from './files.js';
import { essenceOf, FORM, isJsonType, isTextType, MULTIPART } from './media-types.js';
import { branchesOf, Parameter } from './parameters.js';
import { invalid } from './routes.js';
import { plainPairsOf, textOfScalar } from './styles.js';
import { ToolSchemas } from './tool-schemas.js';

/** The fields of a body that is one kind of object. */
export interface Shape {
  properties: Fields;
  required: string[];
  readOnly: Set<string>;
  isOpen: boolean;
}

type Resolve = (value: unknown) => Fields;

/** A route's request body, in the best of its media types. */
export class RequestBody {
  readonly isRequired: boolean;
  /** What an agent gives for the whole body. */
  readonly schema: unknown;
  readonly shape?: Shape;
  private readonly types: string[];
  private readonly jsonType?: string;
  private readonly kind: 'json' | 'form' | 'multipart' | 'text' | 'file';
  private readonly encodings: Fields = {};
  /** Where a route takes multipart beside another type, multipart is sent only with a file. */
  private readonly files = new Map<string, Fields>();

  constructor(
    { content, required }: Fields,
    private readonly resolved: Resolve,
  ) {
    this.isRequired = required === true;
    this.types = Object.keys(objectOf(content));
    const typeFor = (essence: string) => this.types.find((type) => essenceOf(type) === essence);
    const mediaOf = (type?: string) => resolved(type && objectOf(content)[type]);
    const anyType = this.types.find(
      (type) => /^(application|\*)\/\*$/.test(type) && !isFileSchema(resolved(mediaOf(type).schema)),
    );
    const json = this.types.find(isJsonType) ?? anyType;
    const form = typeFor(FORM);
    const multipart = typeFor(MULTIPART);
    const { schema, encoding } = mediaOf(
      json ?? form ?? multipart ?? this.types.find(isTextType) ?? this.types[0],
    );
    this.jsonType = json === anyType ? undefined : json;
    this.kind = json ? 'json' : form ? 'form' : multipart ? 'multipart' : this.rawKindOf(schema);
    this.encodings = {
      ...objectOf(mediaOf(multipart).encoding),
      ...(form && !json ? objectOf(encoding) : {}),
    };
    if (this.kind === 'text' || this.kind === 'file') {
      this.schema = this.kind === 'file' ? FILE_SCHEMA : (schema ?? { type: 'string' });
      return;
    }
    for (const [name, property] of Object.entries(this.propertiesIn(mediaOf(multipart).schema))) {
      const file = this.asFile(property);
      if (file) this.files.set(name, file);
    }
    const shape = this.shapeOf(schema);
    this.shape = shape && {
      ...shape,
      properties: { ...shape.properties, ...Object.fromEntries(this.files) },
    };
    const whole = this.shape && {
      type: 'object',
      properties: this.shape.properties,
      required: this.shape.required,
    };
    this.schema = this.files.size > 0 ? (whole ?? this.withFiles(schema)) : (schema ?? {});
  }

  write(value: unknown): Body {
    const [type] = this.types as [string];
    if (this.kind === 'file') return fileOf('body', value, this.types.map(essenceOf));
    if (this.kind === 'text') {
      if (typeof value !== 'string') throw invalid('body must be a text.');
      return { type: (this.types.find(isTextType) ?? type).replace('*', 'plain'), bytes: Buffer.from(value) };
    }
    const fields = Object.entries(objectOf(value)).filter(([, each]) => each !== undefined && each !== null);
    const isUpload = this.kind === 'multipart' || fields.some(([name]) => this.files.has(name));
    if (this.kind === 'json' && !isUpload) return jsonBody(value, this.jsonType);
    if (!isFields(value)) throw invalid('body must be an object.');
    if (!isUpload)
      return {
        type: FORM,
        bytes: Buffer.from(fields.flatMap(([name, each]) => this.pairsOf(name, each)).join('&')),
      };
    const parts = fields.flatMap(([name, each]) => this.partsOf(name, each));
    // A server that streams a file to storage has read only the fields before it.
    return multipartBody(
      parts.toSorted((one, other) => Number('filename' in one) - Number('filename' in other)),
    );
  }

  private pairsOf(name: string, value: unknown): string[] {
    const { contentType } = objectOf(this.encodings[name]);
    const isJson = typeof contentType === 'string' && isJsonType(contentType);
    return this.styleOf(name)?.pairsOf(value) ?? plainPairsOf(name, isJson ? valueToJson(value) : value);
  }

  private partsOf(name: string, value: unknown): Part[] {
    const { contentType } = objectOf(this.encodings[name]);
    const types = typeof contentType === 'string' ? contentType.split(',').map(essenceOf) : [];
    const items = [value].flat();
    if (this.files.has(name) || items.some(isFile))
      return items.map((item) => ({ name, ...fileOf(name, item, types) }));
    const pairs = this.styleOf(name)?.pairsOf(value);
    if (pairs)
      return [...new URLSearchParams(pairs.join('&'))].map(([key, text]) => ({
        name: key,
        bytes: Buffer.from(text),
      }));
    const type = types.find((each) => !each.includes('*'));
    if (type && isJsonType(type)) return [{ name, ...jsonBody(value, type) }];
    return items.map((item) => {
      const text = textOfScalar(item);
      return text === undefined ? { name, ...jsonBody(item) } : { name, type, bytes: Buffer.from(text) };
    });
  }

  /** A field is written like a query parameter only if its encoding says how. */
  private styleOf(name: string): Parameter | undefined {
    const { style, explode, allowReserved } = objectOf(this.encodings[name]);
    if ((style ?? explode ?? allowReserved) === undefined) return undefined;
    const schema = this.shape?.properties[name];
    return new Parameter({ name, in: 'query', style, explode, allowReserved, schema }, this.resolved);
  }

  private rawKindOf(schema: unknown): 'text' | 'file' {
    const branches = branchesOf(schema, this.resolved);
    const isStructured = branches.some(
      ({ type, properties }) => properties || type === 'object' || type === 'array',
    );
    if (isStructured || this.types.every((type) => /^multipart\//i.test(type)))
      throw new StartupError(
        `it takes ${this.types.join(' or ')}, and a tool can send only JSON, a form, multipart/form-data, text or a file.`,
      );
    return this.types.some(isTextType) && !branches.some(isFileSchema) ? 'text' : 'file';
  }

  /** The schema of a file argument, or of a list of them. Undefined for any other field. */
  private asFile(property: unknown): Fields | undefined {
    const branches = branchesOf(property, this.resolved);
    const { description } = branches[0] as Fields;
    const described = typeof description === 'string' && {
      description: `${description} ${FILE_SCHEMA.description}`,
    };
    if (branches.some(isFileSchema)) return { ...FILE_SCHEMA, ...described };
    const isList = branches.some(({ items }) => items && branchesOf(items, this.resolved).some(isFileSchema));
    return isList ? { type: 'array', items: FILE_SCHEMA, ...described } : undefined;
  }

  private withFiles(schema: unknown): Fields {
    return {
      type: 'object',
      properties: { ...this.propertiesIn(schema), ...Object.fromEntries(this.files) },
    };
  }

  private propertiesIn(schema: unknown): Fields {
    return Object.fromEntries(
      branchesOf(schema, this.resolved).flatMap(({ properties }) => Object.entries(objectOf(properties))),
    );
  }

  /** Undefined where the schema is not that of one kind of object. */
  private shapeOf(schema: unknown): Shape | undefined {
    const schemas = new ToolSchemas(this.resolved);
    const parts = schemas.partsOf(schema);
    const isObject = ({ type = 'object', oneOf, anyOf, items }: Fields) =>
      [type].flat().includes('object') && !oneOf && !anyOf && !items;
    if (!parts.every(isObject)) return undefined;
    const readOnly = schemas.readOnlyIn(schema);
    const properties = parts.flatMap((part) => Object.entries(objectOf(part.properties)));
    return {
      properties: Object.fromEntries(properties.filter(([name]) => !readOnly.has(name))),
      required: parts
        .flatMap(({ required }) => (Array.isArray(required) ? required.map(String) : []))
        .filter((name) => !readOnly.has(name)),
      readOnly,
      isOpen: parts.every(
        (part) =>
          part.patternProperties || (part.additionalProperties ?? part.unevaluatedProperties) !== false,
      ),
    };
  }
}

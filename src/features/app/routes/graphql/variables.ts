import {
  getNamedType,
  isEnumType,
  isInputObjectType,
  isListType,
  isNonNullType,
  typeFromAST,
  valueFromASTUntyped,
  type GraphQLInputType,
  type GraphQLNamedType,
  type GraphQLSchema,
  type VariableDefinitionNode,
} from 'graphql';
import { StartupError } from '../../../../protocol/errors.js';
import { objectOf, type Fields } from '../../../../protocol/wire.js';
import { ARGUMENT_NAME } from '../argument-names.js';
import { ToolSchemas } from '../tool-schemas.js';

const SCALARS = new Map(
  Object.entries({ Int: 'integer', Float: 'number', String: 'string', Boolean: 'boolean', ID: 'string' }),
);

interface Input {
  name: string;
  type: GraphQLInputType;
  description?: string | null;
  defaultValue?: unknown;
}

export const isRequired = ({ type, defaultValue }: Input): boolean =>
  isNonNullType(type) && defaultValue === undefined;

/** The variables of operations, as JSON Schemas. */
export class Variables {
  private readonly schemas = new ToolSchemas((schema) => {
    const { $ref, ...own } = objectOf(schema);
    return typeof $ref === 'string' ? { ...this.definitionOf($ref.slice(2)), ...own } : own;
  });

  constructor(private readonly schema: GraphQLSchema) {}

  of(definitions: readonly VariableDefinitionNode[] = []): Input[] {
    return definitions.map(({ variable, type: node, defaultValue }) => {
      const name = variable.name.value;
      const type = typeFromAST(this.schema, node) as GraphQLInputType;
      if (!ARGUMENT_NAME.test(name)) throw new StartupError(`The name of $${name} is over 64 characters.`);
      if (needsUpload(type)) throw new StartupError(`$${name} needs an Upload, which can't be sent as JSON.`);
      return { name, type, defaultValue: defaultValue && valueFromASTUntyped(defaultValue) };
    });
  }

  schemaOf(variables: Input[]): Fields {
    return this.schemas.standalone(objectSchemaOf(variables));
  }

  private definitionOf(name: string): Fields {
    const type = this.schema.getType(name) as GraphQLNamedType;
    const described = type.description ? { description: type.description } : {};
    if (isEnumType(type))
      return { ...described, type: 'string', enum: type.getValues().map((value) => value.name) };
    if (!isInputObjectType(type)) return { description: type.description || `A ${name}.` };
    const fields = Object.values(type.getFields()).filter(
      (field) => getNamedType(field.type).name !== 'Upload',
    );
    return {
      ...described,
      ...objectSchemaOf(fields),
      ...(type.isOneOf && { minProperties: 1, maxProperties: 1 }),
    };
  }
}

function objectSchemaOf(inputs: Input[]): Fields {
  const required = inputs.filter(isRequired).map(({ name }) => name);
  const properties = inputs.map(({ name, type, description, defaultValue }) => [
    name,
    {
      ...schemaOf(type),
      ...(description && { description }),
      ...(defaultValue !== undefined && { default: defaultValue }),
    },
  ]);
  return {
    type: 'object',
    properties: Object.fromEntries(properties) as Fields,
    ...(required.length > 0 && { required }),
    additionalProperties: false,
  };
}

/** In an update, null clears a field, so a type that takes null says so. */
function schemaOf(type: GraphQLInputType): Fields {
  const inner = isNonNullType(type) ? type.ofType : type;
  const nullable = inner === type && { nullable: true };
  if (isListType(inner)) return { type: 'array', items: schemaOf(inner.ofType), ...nullable };
  const scalar = SCALARS.get(inner.name);
  return { ...(scalar ? { type: scalar } : { $ref: `#/${inner.name}` }), ...nullable };
}

function needsUpload(type: GraphQLInputType): boolean {
  const needed = new Set([getNamedType(type)]);
  for (const each of needed)
    if (isInputObjectType(each))
      for (const field of Object.values(each.getFields()).filter(isRequired))
        needed.add(getNamedType(field.type));
  return [...needed].some(({ name }) => name === 'Upload');
}

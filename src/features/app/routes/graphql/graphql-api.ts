import {
  buildClientSchema,
  buildSchema,
  getIntrospectionQuery,
  getOperationAST,
  GraphQLError,
  Kind,
  OperationTypeNode,
  parse,
  validate,
  type GraphQLSchema,
  type IntrospectionQuery,
  type OperationDefinitionNode,
} from 'graphql';
import { pathOf } from '../../../../authoring/data-file.js';
import { compileSchema } from '../../../../authoring/schemas/compile-schema.js';
import type { Schema } from '../../../../authoring/schemas/schema.js';
import { propertiesOf } from '../../../../authoring/schemas/subschemas.js';
import { ToolError } from '../../../../authoring/tool-error.js';
import { messageOf, quote, StartupError } from '../../../../protocol/errors.js';
import type { AppPlan, ToolEntry } from '../../options.js';
import type { HttpReply, HttpRequest } from '../http-exchange.js';
import { MAX_DOCUMENT_BYTES, readDocumentFile } from '../openapi.js';
import { MAY_BE_DONE, requireSuccess, valueOf, whyNoBody } from '../replies.js';
import type { Requests } from '../requests.js';
import type { Connection, ToolCore } from '../route-tool.js';
import { invalid } from '../routes.js';
import { ToolResults } from '../tool-results.js';
import { dataIn, graphqlRequest } from './exchange.js';
import { isRequired, Variables } from './variables.js';

/** An application's GraphQL endpoint. The author writes each operation, and an agent gives only its variables. */
export class GraphqlApi {
  private readonly variables: Variables;

  private constructor(
    private readonly path: string,
    private readonly schema: GraphQLSchema,
  ) {
    this.variables = new Variables(schema);
  }

  static async read(
    { path, schema }: NonNullable<AppPlan['graphql']>,
    requests: Requests,
    fetch: (request: HttpRequest) => Promise<HttpReply>,
  ): Promise<GraphqlApi> {
    if (schema !== undefined) {
      const text = await readDocumentFile(pathOf(schema));
      try {
        // A schema may use directives that its server defines, such as those of federation.
        return new GraphqlApi(path, buildSchema(text, { assumeValid: true }));
      } catch (error) {
        throw new StartupError(`${pathOf(schema)} is not a GraphQL schema in SDL: ${faultOf(error)}`);
      }
    }
    const request = {
      ...graphqlRequest(requests, path, { query: getIntrospectionQuery() }),
      maxReplyBytes: MAX_DOCUMENT_BYTES,
    };
    const reply = await fetch(request);
    try {
      const data = dataIn(valueOf(requireSuccess(reply, request), request), request);
      return new GraphqlApi(
        path,
        buildClientSchema(data as unknown as IntrospectionQuery, { assumeValid: true }),
      );
    } catch (error) {
      throw new StartupError(
        `The application's ${path} does not tell its schema, so save that to a file, and name it in app.graphql.schema. ${messageOf(error)}`,
      );
    }
  }

  requiredBy(query: string): string[] {
    const variables = this.variables.of(this.operationOf(query).variableDefinitions);
    return variables.filter(isRequired).map(({ name }) => `$${name}`);
  }

  toolOf(entry: ToolEntry, { requests, send }: Connection): ToolCore {
    const query = entry.graphql as string;
    const operation = this.operationOf(query);
    const variables = this.variables.of(operation.variableDefinitions);
    const names = variables.map(({ name }) => name);
    if (entry.input)
      requireSameNames(
        entry.input,
        names,
        variables.filter(isRequired).map(({ name }) => name),
      );
    const isRead = operation.operation === OperationTypeNode.QUERY;
    const results = new ToolResults(entry, requests.maxResultBytes);
    return {
      description: this.descriptionOf(operation),
      inputSchema: entry.input ? undefined : this.variables.schemaOf(variables),
      isRead,
      call: async (given) => {
        // A server ignores a variable that the operation lacks, so a misspelt filter would be no filter.
        const stray = Object.keys(given).find((name) => !names.includes(name));
        if (stray !== undefined)
          throw invalid(`${quote(stray)} is not an argument. There are: ${names.join(', ') || 'none'}.`);
        const request = results.widened(
          graphqlRequest(requests, this.path, { query, variables: given }, !isRead),
        );
        const reply = await send(request);
        // With no body, it is unknown whether there were errors.
        if (reply.body === undefined)
          throw new ToolError(
            `${whyNoBody(reply, { ...request, isWrite: false })}${isRead ? '' : ` ${MAY_BE_DONE}`}`,
          );
        return results.ofValue(dataIn(valueOf(reply, request), request), reply, request);
      },
    };
  }

  private operationOf(query: string): OperationDefinitionNode {
    try {
      const document = parse(query);
      const operation = getOperationAST(document);
      if (!operation || operation.operation === OperationTypeNode.SUBSCRIPTION)
        throw new Error('It must be one query or one mutation.');
      if (!this.schema.getRootType(operation.operation))
        throw new Error(`The schema has no ${operation.operation}.`);
      const [fault] = validate(this.schema, document);
      if (fault) throw fault;
      return operation;
    } catch (error) {
      throw new StartupError(`Its GraphQL does not fit the schema. ${faultOf(error)}`);
    }
  }

  private descriptionOf({ operation, selectionSet }: OperationDefinitionNode): string {
    const fields = this.schema.getRootType(operation)?.getFields() ?? {};
    const names = selectionSet.selections.flatMap((each) =>
      each.kind === Kind.FIELD ? each.name.value : [],
    );
    return (
      [...new Set(names.map((name) => fields[name]?.description?.trim() || `${operation} ${name}`))].join(
        '\n\n',
      ) || operation
    );
  }
}

function requireSameNames(input: Schema, names: string[], required: string[]): void {
  const own = Object.keys(propertiesOf(compileSchema(input, 'input', 'Its input').jsonSchema));
  const stray = own.find((name) => !names.includes(name));
  const lacking = required.find((name) => !own.includes(name));
  if (stray) throw new StartupError(`Its input has ${quote(stray)}, which is no variable of its GraphQL.`);
  if (lacking) throw new StartupError(`Its input lacks ${quote(lacking)}, which its GraphQL needs.`);
}

function faultOf(error: unknown): string {
  const [place] = (error instanceof GraphQLError && error.locations) || [];
  return messageOf(error) + (place ? ` (line ${place.line}, column ${place.column})` : '');
}

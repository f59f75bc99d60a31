import { join } from 'node:path';
import { refused, saved, serveApi, stubApi } from '../support/api.js';
import { streamableClient } from '../support/mcp-clients.js';
import { listening, ROOT, run, serve } from '../support/server.js';

it('examples/graphql/environment.ts serves a member of the live library, by introspection', async () => {
  const live = await listening(
    run(process.execPath, [join(ROOT, 'examples/graphql/library.js')], { env: { PORT: '0' } }),
  );
  const variables = { OPENENV_MODE: 'production', OPENENV_WORKERS: '0', APP_URL: live.url };
  const server = await serve(join(ROOT, 'examples/graphql/environment.ts'), variables);
  const signedIn = await live.post('/graphql', { query: 'mutation { signIn(id: "ann", password: "demo") }' });
  const client = await streamableClient(server, signedIn.body.data.signIn);
  expect((await client.listTools()).tools).toMatchObject([
    { name: 'find_books', description: 'Find books in the catalogue.', annotations: { readOnlyHint: true } },
    { name: 'borrow', inputSchema: { properties: { id: { type: 'string' } }, required: ['id'] } },
  ]);
  const borrow = () => client.callTool({ name: 'borrow', arguments: { id: '1' } });
  expect((await borrow()).structuredContent).toEqual({ borrow: { title: 'Middlemarch', borrower: 'ann' } });
  expect(await borrow()).toMatchObject({
    isError: true,
    content: [{ text: expect.stringMatching(/not on the shelf/) }],
  });
  expect(
    (await server.post('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/list' }, { token: 'guess' })).status,
  ).toBe(401);
});

const SDL = `\ufeff
  scalar Upload\r
  "An ISO date." scalar Date
  enum Order { ASC, DESC }
  input Filter @key { and: [Filter!], since: Date!, order: Order = ASC }
  type Query { items(filter: Filter, first: Int): [Int] }
  type Mutation { remove(ids: [ID!]!): Int, attach(file: Upload!): Int }
  type Subscription { added: Int }
`;
const serving = (url, tools, more) =>
  serveApi({ url, graphql: { path: '/api', schema: saved('schema.graphql', SDL) }, tools, ...more });

describe('a GraphQL tool', () => {
  let api, stub;
  const ITEMS = 'query ($filter: Filter!, $first: Int = 5) { items(filter: $filter, first: $first) }';
  beforeAll(async () => {
    stub = await stubApi();
    api = await serving(stub.url, {
      items: { graphql: ITEMS },
      remove: { graphql: 'mutation ($ids: [ID!]!) { remove(ids: $ids) }' },
    });
  });

  it('has the types of its variables', async () => {
    expect((await api.tools()).items.inputSchema).toMatchObject({
      required: ['filter'],
      additionalProperties: false,
      properties: {
        first: { type: ['integer', 'null'], default: 5 },
        filter: {
          required: ['since'],
          properties: {
            and: { items: { $ref: '#/$defs/Filter' } },
            since: { description: 'An ISO date.' },
            order: { anyOf: [{ enum: ['ASC', 'DESC'] }, { type: 'null' }] },
          },
        },
      },
    });
  });

  it("sends the author's text and the agent's variables, and gives the data", async () => {
    stub.answer = () => ({ json: { data: { items: [1] } } });
    const variables = { filter: { since: '"} mutation { remove(ids: 1) }' } };
    expect(await api.call('items', variables)).toEqual({ items: [1] });
    expect([stub.requests.at(-1).url, JSON.parse(stub.requests.at(-1).body)]).toEqual([
      '/api',
      { query: ITEMS, variables },
    ]);
    expect(await api.call('items', { query: '{ a }' })).toEqual(refused(/"query" is not an argument/));
  });

  const error = {
    message: 'No.',
    locations: [{ line: 1 }],
    extensions: { code: 'FORBIDDEN', stacktrace: ['at /srv'] },
  };
  it.each([
    ['items', { data: { items: [1] }, errors: [error] }, /^No.; {"extensions":{"code":"FORBIDDEN"}}$/],
    ['remove', { errors: [error] }, /"FORBIDDEN"}}$/],
    ['remove', { data: null, errors: [error] }, /may have been carried out/],
  ])('%s fails on the reply %j', async (tool, json, message) => {
    stub.answer = () => ({ json });
    expect(await api.call(tool, {})).toEqual({
      error_type: 'execution_error',
      message: expect.stringMatching(message),
    });
  });
});

it.each([
  ['{ item }', /Cannot query field "item".*line 1, column 3/],
  ['{ items', /Syntax Error/],
  ['query ($first: String) { items(first: $first) }', /position expecting type "Int"/],
  ['query A { items } query B { items }', /one query or one mutation/],
  ['subscription { added }', /one query or one mutation/],
  ['mutation ($file: Upload!) { attach(file: $file) }', /needs an Upload/],
])('the operation %s stops the start', async (graphql, message) => {
  await expect(serving('http://127.0.0.1:1', { a: { graphql } })).rejects.toThrow(
    new RegExp(`Tool "a": .*${message.source}`),
  );
});

it('an endpoint that refuses introspection stops the start, and says what to do', async () => {
  const stub = await stubApi();
  stub.answer = () => ({ status: 400, json: { errors: [{ message: 'Introspection is off.' }] } });
  await expect(serveApi({ url: stub.url, graphql: { path: '/api' } })).rejects.toThrow(
    /app.graphql.schema.*Introspection is off/,
  );
});

import { truncateSync } from 'node:fs';
import { bodyOf, documentOf, refused, saved, serveApi, serveOperations, stubApi } from '../support/api.js';

const FORM = 'application/x-www-form-urlencoded';
const MULTIPART = 'multipart/form-data';
const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
const text = { type: 'string' };
const query = (name) => ({ name, in: 'query', schema: text });
const header = (name, required = true) => ({ name, in: 'header', required, schema: text });
const id = (schema) => ({ parameters: [{ name: 'id', in: 'path', required: true, schema }] });
const formOf = ({ bytes, headers }) =>
  new Response(bytes, { headers: { 'content-type': headers['content-type'] } }).formData();
const BINARY = { type: 'string', format: 'binary' };

describe('a request', () => {
  let api, tools;
  const WITHHELD = [
    'Authorization',
    'X-Api-Key',
    'X-Auth-Token',
    'Host',
    'X-Forwarded-For',
    'X-Real-IP',
    'X-HTTP-Method-Override',
    'X-Original-URL',
    'X-User-Id',
  ];
  beforeAll(async () => {
    const article = { type: 'object', properties: { title: text } };
    api = await serveOperations(
      {
        create: ['POST /articles', bodyOf({ oneOf: [{ type: 'array', items: article }, article] })],
        closed: ['PUT /articles', bodyOf({ ...article, additionalProperties: false })],
        archive: ['POST /archive', { parameters: [query('status')] }],
        named: [
          'POST /named/{user id}',
          {
            parameters: [
              'filter[status]',
              'filter_status',
              'Sent<',
              'Sent>',
              '$top',
              '名',
              'a'.repeat(70),
            ].map(query),
            ...bodyOf({ properties: { 'first name': text } }),
          },
        ],
        user: ['PUT /users/{id}', { ...id({ type: 'integer' }), ...bodyOf(ref('User')) }],
        clash: ['POST /users/{id}', { ...id({ type: 'integer' }), ...bodyOf({ properties: { id: text } }) }],
        by_uuid: ['GET /files/{id}', id({ type: 'string', format: 'uuid' })],
        by_kind: ['GET /kinds/{id}', id({ enum: ['a', 'b'] })],
        trees: [
          'POST /trees',
          bodyOf({ properties: { a: ref('部门'), b: ref(encodeURIComponent('评论')) } }),
        ],
        login: ['POST /login', bodyOf({ properties: { user: text } }, FORM)],
        upload: [
          'POST /upload',
          bodyOf(
            {
              properties: {
                file: BINARY,
                more: { type: 'array', items: { contentMediaType: 'image/png' } },
                title: text,
              },
            },
            MULTIPART,
          ),
        ],
        either: [
          'POST /either',
          {
            requestBody: {
              content: {
                'application/json': { schema: article },
                [MULTIPART]: { schema: { properties: { file: BINARY } } },
              },
            },
          },
        ],
        raw: ['PUT /raw', bodyOf(BINARY, 'application/octet-stream')],
        markdown: ['POST /markdown', bodyOf(text, 'text/markdown')],
        pay: [
          'POST /pay',
          {
            parameters: [
              ...['Idempotency-Key', ...WITHHELD].map((name) => header(name)),
              header('X-Lang', false),
            ],
            ...bodyOf({}),
          },
        ],
        other: ['GET /other', { servers: [{ url: '/v2' }] }],
      },
      {
        root: {
          components: {
            schemas: {
              Base: { properties: { id: { type: 'integer', readOnly: true }, created: ref('Stamp') } },
              Stamp: { type: 'string', readOnly: true },
              Team: { required: ['id', 'name'], properties: { id: { readOnly: true }, name: text } },
              User: {
                allOf: [
                  ref('Base'),
                  {
                    required: ['id', 'created', 'name'],
                    properties: { name: text, team: { nullable: true, allOf: [ref('Team')] } },
                  },
                ],
              },
              部门: { properties: { parent: ref('部门') } },
              评论: { properties: { replies: { type: 'array', items: ref('评论') } } },
            },
          },
        },
      },
    );
    tools = await api.tools();
  });

  it.each([
    ['create', { title: 'A' }, /"title" is not an argument. The fields of the body go under "body"/],
    ['closed', { titel: 'A' }, /nearest is "title"/],
    ['archive', { state: 'done' }, /nearest is "status"/],
    ['user', { id: 1, created: 'now' }, /created is read-only/],
    ['clash', { id: 1, body: { _method: 'DELETE' } }, /_method/],
    ['user', { id: 1, body: { _method: 'DELETE' } }, /_method/],
    ['login', { '_method[]': 'DELETE' }, /_method/],
    ['user', { id: 'export' }, /id must be integer, not "export"/],
    ['by_uuid', { id: 'export' }, /id must be uuid/],
    ['by_kind', { id: 'export' }, /one of \["a","b"\]/],
    ['upload', { file: '/etc/hostname' }, /must be { filename, text }/],
    ['upload', { file: { filename: 'a', path: '/etc/hostname' } }, /must be { filename, text }/],
    ['upload', { file: { filename: '../a', text: '' } }, /not a path/],
    ['upload', { file: { filename: 'a', base64: 'data:image/png;base64,AA==' } }, /is not base64/],
    ['pay', { 'Idempotency-Key': 'a\r\nHost: b' }, /printable ASCII/],
    ...[...WITHHELD, 'X-Lang'].map((name) => ['pay', { [name]: 'a' }, /is not an argument/]),
  ])('of %s with %j is refused unsent', async (tool, args, message) => {
    expect(await api.sent(tool, args)).toEqual(refused(message));
  });

  it.each([
    ['create', { body: { title: 'A' } }, '/articles', 'application/json', '{"title":"A"}'],
    ['user', { id: '7', name: 'A' }, '/users/7', 'application/json', '{"name":"A"}'],
    ['user', { id: 7, body: { name: 'A' } }, '/users/7', 'application/json', '{"name":"A"}'],
    ['login', { user: 'a b&c', roles: [1, 2] }, '/login', FORM, 'user=a%20b%26c&roles=1&roles=2'],
    ['either', { title: 'A' }, '/either', 'application/json', '{"title":"A"}'],
    [
      'either',
      { file: { filename: 'a', text: 'hi' } },
      '/either',
      expect.stringMatching(MULTIPART),
      expect.stringMatching('hi'),
    ],
    ['raw', { body: { filename: 'a.txt', base64: 'aGk=' } }, '/raw', 'application/octet-stream', 'hi'],
    ['markdown', { body: '# é' }, '/markdown', 'text/markdown', '# é'],
    ['other', {}, '/v2/other', undefined, ''],
  ])('of %s with %j is sent as its document says', async (tool, args, ...expected) => {
    const { url, headers, body } = await api.sent(tool, args);
    expect([url, headers?.['content-type'], body]).toEqual(expected);
  });

  it('has plain names for its arguments, and maps them back', async () => {
    const names = Object.keys(tools.named.inputSchema.properties);
    expect(names).toEqual([
      'user_id',
      'filter_status_2',
      'filter_status',
      'Sent_lt',
      'Sent_gt',
      'top',
      'argument',
      'a'.repeat(60),
      'first_name',
    ]);
    const { url, body } = await api.sent('named', Object.fromEntries(names.map((name, at) => [name, at])));
    expect([decodeURIComponent(url), body]).toEqual([
      `/named/0?filter[status]=1&filter_status=2&Sent<=3&Sent>=4&$top=5&名=6&${'a'.repeat(70)}=7`,
      '{"first name":8}',
    ]);
  });

  it('leaves out read-only fields, and keeps null beside allOf', () => {
    expect(tools.user.inputSchema).toEqual({
      type: 'object',
      required: ['id', 'name'],
      properties: {
        id: { type: 'integer' },
        name: text,
        team: { anyOf: [{ allOf: [{ required: ['name'], properties: { name: text } }] }, { type: 'null' }] },
      },
    });
  });

  it('keeps schemas apart whose names have no ASCII letter', () => {
    const { properties, $defs } = tools.trees.inputSchema;
    const fieldsAt = ({ $ref }) => Object.keys($defs[$ref.split('/').at(-1)].properties);
    const replies = properties.b.properties.replies.items;
    expect([
      fieldsAt(properties.a.properties.parent),
      fieldsAt(replies.properties?.replies.items ?? replies),
    ]).toEqual([['parent'], ['replies']]);
  });

  it('uploads files after the fields, with the types of their names', async () => {
    const png = { filename: 'a "b".png', base64: '/9j/AA==' };
    const form = await formOf(
      await api.sent('upload', {
        file: { filename: 'é.txt', text: 'a\nb' },
        more: [png, png],
        title: 'c\nd',
      }),
    );
    const shown = async ([name, value]) =>
      value.name
        ? [name, value.name, value.type, Buffer.from(await value.arrayBuffer()).toString('hex')]
        : [name, value];
    expect(await Promise.all([...form].map(shown))).toEqual([
      ['title', 'c\nd'],
      ['file', 'é.txt', 'text/plain', '610a62'],
      ...Array(2).fill(['more', png.filename, 'image/png', 'ffd8ff00']),
    ]);
    expect(tools.upload.inputSchema.properties.more.items.required).toEqual(['filename']);
  });

  it('takes a required header as an argument, unless an agent must not set it', async () => {
    expect(tools.pay.inputSchema).toMatchObject({ required: ['Idempotency-Key'] });
    expect(Object.keys(tools.pay.inputSchema.properties)).toEqual(['Idempotency-Key']);
    expect(await api.sent('pay', { 'Idempotency-Key': 'k 1', cents: 5 })).toMatchObject({
      headers: { 'idempotency-key': 'k 1' },
      body: '{"cents":5}',
    });
  });

  it('names its sender', async () => {
    expect((await api.sent('other')).headers['user-agent']).toBe('openenv-nest');
  });

  it.each([
    ["new URLSearchParams({ a: 'b c' })", /^application\/x-www-form/, /^a=b\+c$/],
    ['\'a "text"\'', /^text\/plain/, /^a "text"$/],
    ['new Uint8Array([104, 105])', /^undefined$/, /^hi$/],
    ["new Blob(['hi'], { type: 'text/csv' })", /^text\/csv$/, /^hi$/],
    [
      "((form) => (form.append('a', new Blob(['hi']), 'a.txt'), form))(new FormData())",
      /^multipart.*boundary/,
      /filename="a.txt"[^]*hi/,
    ],
    ['{ a: 1 }', /^application\/json$/, /^{"a":1}$/],
  ])('of App.request sends the body %s as given', async (body, type, expected) => {
    const seen = await api.sent('evaluate', { code: `app.request('POST /any', { body: ${body} })` });
    expect([String(seen.headers['content-type']), seen.body]).toEqual([
      expect.stringMatching(type),
      expect.stringMatching(expected),
    ]);
  });
});

it("a path's own server replaces the document's, also where the live URL has that", async () => {
  const stub = await stubApi();
  const paths = { '/a': { get: {} }, '/b': { servers: [{ url: 'https://example.test/v2' }], get: {} } };
  const openapi = documentOf({ servers: [{ url: 'https://example.test/v1' }], paths });
  const api = await serveApi({ url: `${stub.url}/v1`, openapi, tools: { a: 'GET /a', b: 'GET /b' } });
  for (const tool of ['a', 'b']) await api.call(tool);
  expect(stub.requests.map(({ url }) => url)).toEqual(['/v1/a', '/v2/b']);
});

describe("a user's token", () => {
  const securitySchemes = {
    key: { type: 'apiKey', in: 'header', name: 'X-Shop' },
    cookie: { type: 'apiKey', in: 'cookie', name: 'sid' },
    bearer: { type: 'http', scheme: 'bearer' },
    query: { type: 'apiKey', in: 'query', name: 'key' },
  };
  const options = {
    root: { security: [{ key: [] }], components: { securitySchemes } },
    app: { me: 'GET /me' },
  };

  it('goes where the security scheme says, and nowhere else', async () => {
    const needs = (...names) => ({ security: names.map((name) => ({ [name]: [] })) });
    const api = await serveOperations(
      { a: ['GET /a'], b: ['GET /b', needs('query', 'cookie')], c: ['GET /c', needs('bearer')] },
      options,
    );
    api.stub.answer = () => ({ json: { id: 'ann' } });
    for (const tool of ['a', 'b', 'c']) await api.call(tool, {}, 'token-1');
    const carrying = ({ url, headers }) => [
      url,
      ...Object.entries(headers).filter(([, value]) => value.includes('token-1')),
    ];
    expect(api.stub.requests.map(carrying)).toEqual([
      ['/me', ['x-shop', 'token-1']],
      ['/a', ['x-shop', 'token-1']],
      ['/b', ['cookie', 'sid=token-1']],
      ['/c', ['authorization', 'Bearer token-1']],
    ]);
  });

  it('that has no place stops the start', async () => {
    await expect(serveOperations({ a: ['GET /a', { security: [{ query: [] }] }] }, options)).rejects.toThrow(
      /Tool "a".*its security needs/,
    );
  });
});

it("in simulation a form signs in, and an agent's header does not replace signIn's", async () => {
  const code = `require('node:http').createServer(async (request, response) => {
    const body = await require('node:stream/consumers').text(request);
    if (request.url === '/login') response.writeHead(302, { 'set-cookie': 'sid=' + body.slice(5) });
    response.end(request.headers.cookie + ' ' + request.headers['x-shop']);
  }).listen(0, '127.0.0.1')`;
  const parameters = [header('X-Shop'), { name: 'theme', in: 'cookie', required: true, schema: text }];
  const openapi = documentOf({ paths: { '/who': { get: { parameters } } } });
  const source = `{ signIn: ({ id }, app) => app.request('POST /login', { body: new URLSearchParams({ user: id }) }).then(() => ({ 'x-shop': 'own' })) }`;
  const app = {
    command: ['node', '-e', code],
    unconfined: true,
    max: 1,
    openapi,
    tools: { who: 'GET /who' },
  };
  const trainer = await (await serveApi(app, { source, variables: { OPENENV_MODE: 'simulation' } })).socket();
  await trainer.reset();
  const { observation } = await trainer.call('who', { 'X-Shop': 'other', theme: 'a; sid=bob' });
  expect(observation.result.data).toBe('theme=a%3B%20sid%3Dbob; sid=ann own');
});

describe('a route with its own description and input', () => {
  it('needs no document', async () => {
    const stub = await stubApi();
    stub.answer = () => ({ json: { data: { id: 1 }, noise: 2 } });
    const source = `{ tools: {
      find: { route: 'GET /pages/{id}', description: 'Find.', input: z.object({ id: z.int(), q: z.string() }), result: (body) => body.data },
      add: { route: 'POST /pages', description: 'Add.', input: z.object({ title: z.string() }) },
      attach: { route: 'POST /files', description: 'Attach.', encoding: 'multipart', input: z.object({ file: z.object({ filename: z.string(), text: z.string() }) }) },
    } }`;
    const api = await serveApi({ url: stub.url }, { source });
    expect(await api.call('find', { id: 7, q: 'a' })).toEqual({ id: 1 });
    await api.call('add', { title: 'A' });
    await api.call('attach', { file: { filename: 'a.txt', text: 'hi' } });
    const [find, add, attach] = stub.requests;
    expect([find.url, add.body, await (await formOf(attach)).get('file').text()]).toEqual([
      '/pages/7?q=a',
      '{"title":"A"}',
      'hi',
    ]);
  });

  it.each([
    [
      "{ route: 'GET /a', input: z.object({}) }",
      /tools.a needs app.openapi.*or else its own description and input/,
    ],
    ["{ route: 'GET /a/{id}', description: 'A.', input: z.object({}) }", /Tool "a": Its input lacks "id"/],
    ["{ description: 'A.' }", /either route or graphql/],
    ["{ graphql: '{ a }' }", /needs app.graphql/],
  ])('stops the start as %s', async (entry, message) => {
    await expect(
      serveApi({ url: 'http://127.0.0.1:1' }, { source: `{ tools: { a: ${entry} } }` }),
    ).rejects.toThrow(message);
  });
});

describe('a document', () => {
  const chainOf = (count, link) =>
    Object.fromEntries(Array.from({ length: count }, (_, at) => [`S${at}`, link(at)]));
  const serving = (schemas, schema = ref('S0')) =>
    serveOperations({ a: ['POST /a', bodyOf(schema)] }, { root: { components: { schemas } } });
  const linked = (at) => ({
    type: 'object',
    properties: Object.fromEntries(
      [1, 7, 31, 101, 211].map((step) => [`to${step}`, ref(`S${(at * 3 + step) % 500}`)]),
    ),
  });
  const nested = (depth) =>
    depth ? { type: 'object', properties: chainOf(6, () => nested(depth - 1)) } : text;

  it.each([
    ['500 linked schemas', chainOf(500, linked), 'to1'],
    ['a chain of 2,000 fields', chainOf(2000, (at) => ({ properties: { next: ref(`S${at + 1}`) } })), 'next'],
    ['a large schema with no reference', { S0: nested(5) }, 'S0'],
  ])('with %s gives a schema within the budget', async (_, schemas, argument) => {
    const { inputSchema } = (await (await serving(schemas)).tools()).a;
    const json = JSON.stringify(inputSchema);
    const dangling = [...json.matchAll(/"#\/\$defs\/(\w+)"/g)].filter(([, name]) => !inputSchema.$defs[name]);
    expect([json.length <= 16_384, argument in inputSchema.properties, dangling]).toEqual([true, true, []]);
  });

  it('with types that JSON Schema lacks gives a schema without them', async () => {
    const api = await serving({ S0: { properties: { a: { type: 'String' }, b: { type: 'date' } } } });
    expect((await api.tools()).a.inputSchema.properties).toEqual({ a: text, b: { format: 'date' } });
  });

  it('with a chain of 2,000 references is refused', async () => {
    await expect(serving(chainOf(2000, (at) => ref(`S${at + 1}`)))).rejects.toThrow(
      /Tool "a".*over 100 references in a row/,
    );
  });

  it('over the limit is refused unread', async () => {
    const openapi = saved('openapi.json', '');
    truncateSync(openapi, 33 * 2 ** 20);
    await expect(serveApi({ url: 'http://127.0.0.1:1', openapi })).rejects.toThrow(/over the limit of 32 MB/);
  });

  it.each([
    [bodyOf({ type: 'object' }, 'application/xml'), /takes application\/xml/],
    [{ parameters: [{ ...query('a'), style: 'matrix' }] }, /has the style "matrix"/],
    [{ parameters: [{ name: 'a', in: 'formData' }] }, /is in .*formData/],
    [{ servers: [{ url: 'https://uploads.example.test' }] }, /its server is uploads.example.test/],
  ])('that asks for %j stops the start for that tool', async (fields, message) => {
    const start = serveOperations(
      { send: ['POST /a', fields] },
      { root: { servers: [{ url: 'https://example.test' }] } },
    );
    await expect(start).rejects.toThrow(new RegExp(`Tool "send": The route "POST /a".*${message.source}`));
  });
});

import { createServer } from 'node:http';
import express from 'express';
import fc from 'fast-check';
import Fastify from 'fastify';
import multer from 'multer';
import qs from 'qs';
import { bodyOf, documentOf, listen, refused, serveApi, serveOperations } from '../support/api.js';
import { atEnd } from '../support/cleanup.js';

const VALUES = { string: 'blue', array: ['blue', 'black', 'brown'], object: { R: 100, G: 200, B: 150 } };
/** The Style Examples of the OpenAPI Specification 3.1.1: what is sent for each of `VALUES`. */
const TABLE = [
  ['path', 'matrix', false, ';color=blue', ';color=blue,black,brown', ';color=R,100,G,200,B,150'],
  ['path', 'matrix', true, ';color=blue', ';color=blue;color=black;color=brown', ';R=100;G=200;B=150'],
  ['path', 'label', false, '.blue', '.blue,black,brown', '.R,100,G,200,B,150'],
  ['path', 'label', true, '.blue', '.blue.black.brown', '.R=100.G=200.B=150'],
  ...['path', 'header'].flatMap((location) => [
    [location, 'simple', false, 'blue', 'blue,black,brown', 'R,100,G,200,B,150'],
    [location, 'simple', true, 'blue', 'blue,black,brown', 'R=100,G=200,B=150'],
    [location, undefined, undefined, 'blue', 'blue,black,brown', 'R,100,G,200,B,150'],
  ]),
  ['query', 'form', false, 'color=blue', 'color=blue,black,brown', 'color=R,100,G,200,B,150'],
  ['query', 'form', true, 'color=blue', 'color=blue&color=black&color=brown', 'R=100&G=200&B=150'],
  ['query', undefined, undefined, 'color=blue', 'color=blue&color=black&color=brown', 'R=100&G=200&B=150'],
  ['query', 'spaceDelimited', false, null, 'color=blue%20black%20brown', 'color=R%20100%20G%20200%20B%20150'],
  ['query', 'pipeDelimited', false, null, 'color=blue%7Cblack%7Cbrown', 'color=R%7C100%7CG%7C200%7CB%7C150'],
  ['query', 'deepObject', true, null, null, 'color%5BR%5D=100&color%5BG%5D=200&color%5BB%5D=150'],
  // The specification leaves these open, and documents have them all the same.
  ['query', 'deepObject', undefined, null, null, 'color%5BR%5D=100&color%5BG%5D=200&color%5BB%5D=150'],
  ['query', 'spaceDelimited', true, null, 'color=blue&color=black&color=brown', null],
  ['query', 'pipeDelimited', true, null, 'color=blue&color=black&color=brown', null],
];
const CASES = TABLE.flatMap(([location, style, explode, ...sent]) =>
  Object.keys(VALUES).flatMap((type, at) => (sent[at] ? [[location, style, explode, type, sent[at]]] : [])),
).map((row, at) => [...row, `t${at}`]);

describe('a parameter', () => {
  let api;
  const query = (name, fields) => ({ name, in: 'query', ...fields });
  beforeAll(async () => {
    const table = CASES.map(([location, style, explode, type, , tool]) => [
      tool,
      [
        `GET /${tool}${location === 'path' ? '/{color}' : ''}`,
        { parameters: [{ name: 'color', in: location, required: true, style, explode, schema: { type } }] },
      ],
    ]);
    const parameters = [
      query('filter', { style: 'deepObject', schema: { type: 'object' } }),
      query('spread', { schema: { type: 'object' } }),
      query('ids', { explode: false, schema: { type: 'array' } }),
      query('words', { style: 'pipeDelimited', schema: { type: 'array' } }),
      query('where', { content: { 'application/json': { schema: {} } } }),
      query('path', { allowReserved: true, schema: { type: 'string' } }),
    ];
    api = await serveOperations({ ...Object.fromEntries(table), remove: ['DELETE /items', { parameters }] });
  });

  it.each(CASES)(
    'in the %s, with style %s and explode %s, sends its %s as %s',
    async (location, _, __, type, expected, tool) => {
      const { url, headers } = await api.sent(tool, { color: VALUES[type] });
      expect(location === 'header' ? headers.color : url?.slice(tool.length + 2)).toBe(expected);
    },
  );

  it.each([
    [{ filter: { status: 'done' } }, 'filter[status]=done'],
    [
      { filter: { a: { in: [1, 2] }, or: [{ b: true }] } },
      'filter[a][in][]=1&filter[a][in][]=2&filter[or][0][b]=true',
    ],
    [{ where: [{ a: 1 }, 'b'] }, 'where=[{"a":1},"b"]'],
    [{ where: 'a' }, 'where="a"'],
    [{ ids: [1, 2], filter: null }, 'ids=1,2'],
  ])('sends %j as %s', async (args, expected) => {
    expect(decodeURIComponent((await api.sent('remove', args)).url)).toBe(`/items?${expected}`);
  });

  it('with allowReserved keeps only what leaves the query whole', async () => {
    expect((await api.sent('remove', { path: 'a/b:c&d=e#f+' })).url).toBe('/items?path=a/b:c%26d%3De%23f%2B');
  });

  it.each([
    [{ filter: '{"status":"done"}' }, /must be an object/],
    [{ filter: {} }, /is empty/],
    [{ ids: [] }, /is empty/],
    [{ filter: { status: null } }, /filter.status is null/],
    [{ filter: { id: { in: [] } } }, /filter.id.in is \[\]/],
    [{ filter: { 'a][b': 1 } }, /must not have the key/],
    [{ spread: { a: { b: 1 } } }, /holds only texts/],
    [{ spread: { ids: 1 } }, /must not set ids/],
    [{ spread: { _method: 'PUT' } }, /must not set _method/],
    [{ words: ['a|b'] }, /none may be "a\|b"/],
    [{ path: { status: 'done' } }, /must not be an object/],
    [{ filtre: { status: 'done' } }, /not an argument. The nearest is "filter"/],
  ])('refuses %j, which the application would read as another filter', async (args, message) => {
    expect(await api.sent('remove', args)).toEqual(refused(message));
  });
});

describe('generated arguments', () => {
  const text = fc.string({
    unit: fc.oneof(
      fc.constantFrom(...' &=+%,;/?#[]"\'\\\n\r'),
      fc.string({ unit: 'grapheme', minLength: 1, maxLength: 1 }),
    ),
  });
  const key = fc.stringMatching(/^k[a-z &=%é.]{0,4}$/);
  const texts = fc.array(text, { minLength: 2, maxLength: 4 });
  const objectOf = (value) => fc.dictionary(key, value, { minKeys: 1, maxKeys: 3, noNullPrototype: true });
  const deep = objectOf(fc.oneof(text, texts, objectOf(text)));
  const json = fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify({ value })));
  const common = {
    id: text.map((each) => `x${each}`),
    q: text,
    tags: texts,
    filter: deep,
    where: json,
    'X-Tag': fc.stringMatching(/^[!-~]([ -~]{0,8}[!-~])?$/),
  };
  const BODIES = {
    json: { note: text, more: json },
    form: { note: text, list: texts, more: deep },
    multipart: {
      note: text,
      list: texts,
      file: fc.record({
        filename: fc.stringMatching(/^[a-z][a-z ;=]{0,5}\.bin$/),
        base64: fc.base64String(),
      }),
    },
  };
  const parameters = [
    { name: 'q', in: 'query', schema: { type: 'string' } },
    { name: 'tags', in: 'query', schema: { type: 'array' } },
    { name: 'filter', in: 'query', style: 'deepObject', schema: { type: 'object' } },
    { name: 'where', in: 'query', content: { 'application/json': {} } },
    { name: 'X-Tag', in: 'header', required: true, schema: { type: 'string' } },
  ];
  const paths = {
    '/json/{id}': { parameters, post: bodyOf({ type: 'object' }) },
    '/form/{id}': {
      parameters,
      post: bodyOf({ type: 'object' }, 'application/x-www-form-urlencoded', {
        more: { style: 'deepObject' },
      }),
    },
    '/multipart/{id}': {
      parameters,
      post: bodyOf({ properties: { file: { format: 'binary' } } }, 'multipart/form-data'),
    },
  };
  const parsed = ({ params, query, headers, body }) => ({
    id: params.id,
    ...query,
    where: JSON.parse(query.where),
    'X-Tag': headers['x-tag'],
    ...body,
  });

  const SERVERS = {
    Express() {
      const app = express().set('query parser', 'extended');
      app.use(express.json(), express.urlencoded({ extended: true }), multer().single('file'));
      app.post('/:kind/:id', (request, response) => {
        const { file } = request;
        response.json({
          ...parsed(request),
          file: file && { filename: file.originalname, base64: file.buffer.toString('base64') },
        });
      });
      return listen(createServer(app));
    },
    Fastify() {
      const app = Fastify({ routerOptions: { querystringParser: qs.parse, maxParamLength: 2000 } });
      app.addContentTypeParser('application/x-www-form-urlencoded', { parseAs: 'string' }, async (_, body) =>
        qs.parse(body),
      );
      app.addContentTypeParser('multipart/form-data', { parseAs: 'buffer' }, async ({ headers }, body) => {
        const form = await new Response(body, {
          headers: { 'content-type': headers['content-type'] },
        }).formData();
        const file = form.get('file');
        const base64 = Buffer.from(await file.arrayBuffer()).toString('base64');
        return { note: form.get('note'), list: form.getAll('list'), file: { filename: file.name, base64 } };
      });
      app.post('/:kind/:id', parsed);
      atEnd(() => app.close());
      return app.listen({ host: '127.0.0.1', port: 0 });
    },
  };

  it.each(Object.keys(SERVERS))('are parsed back exactly by %s', async (name) => {
    const tools = Object.fromEntries(Object.keys(BODIES).map((kind) => [kind, `POST /${kind}/{id}`]));
    const api = await serveApi({ url: await SERVERS[name](), openapi: documentOf({ paths }), tools });
    for (const [kind, fields] of Object.entries(BODIES)) {
      const property = fc.asyncProperty(
        fc.record({ ...common, ...fields }, { noNullPrototype: true }),
        async (args) => {
          if (args.file) args.file.base64 = Buffer.from(args.file.base64, 'base64').toString('base64');
          expect(await api.call(kind, args)).toEqual(args);
        },
      );
      await fc.assert(property, { seed: 7, numRuns: 60 });
    }
  });
});

import { createServer } from 'node:http';
import express from 'express';
import { documentOf, listen, serveApi, serveOperations, stubApi } from '../support/api.js';

const PNG = Buffer.from('89504e470d0a1a0a00', 'hex');
const MAY_BE_DONE = /may have been carried out/;

describe('a reply', () => {
  let api;
  const names = ['Location', 'X-Total', 'X-Auth-Token', 'Set-Cookie', 'Access-Control-Allow-Origin'];
  const declared = { headers: Object.fromEntries(names.map((name) => [name, {}])) };
  beforeAll(async () => {
    api = await serveOperations(
      {
        read: ['GET /a', { responses: { '2XX': declared } }],
        write: ['POST /a', { responses: { 201: declared } }],
      },
      { variables: { OPENENV_MAX_RESULT_BYTES: '5000', OPENENV_STEP_TIMEOUT_S: '2' } },
    );
  });
  const answering = (reply) => (api.stub.answer = typeof reply === 'function' ? reply : () => reply);

  it.each(
    [
      [{ status: 201, headers: { location: '/a/7' } }, { _headers: { location: '/a/7' } }],
      [
        { status: 201, json: { id: 7 }, headers: { 'x-total': '1', 'x-other': '2' } },
        { id: 7, _headers: { 'x-total': '1' } },
      ],
      [
        { status: 201, json: [7], headers: { 'x-total': '1' } },
        { body: [7], _headers: { 'x-total': '1' } },
      ],
      [
        {
          status: 201,
          json: [7],
          headers: { 'x-auth-token': 'a', 'set-cookie': 'a=b', 'access-control-allow-origin': '*' },
        },
        [7],
      ],
      [
        { status: 201, type: 'application/pdf', raw: '%PDF-1.4' },
        { type: 'application/pdf', bytes: 8 },
      ],
      [
        { type: 'image/png', raw: Buffer.alloc(4000) },
        { type: 'image/png', bytes: 4000 },
      ],
      [{ type: 'text/csv; charset=iso-8859-1', raw: Buffer.from([0xe9]) }, 'é'],
      [{ type: 'application/json', raw: 'OK' }, 'OK'],
      [
        { raw: 'x'.repeat(6000) },
        expect.stringMatching(/answered 200.*limit of 5000 bytes.*was carried out/),
      ],
      [{ raw: '"'.repeat(4000) }, expect.stringMatching(/answered 200.*limit of 5000 bytes/)],
    ].map(([reply, expected], at) => [at, reply, expected]),
  )('with a 2xx is a success, number %d', async (_, reply, expected) => {
    answering(reply);
    expect(await api.call('write')).toEqual(expected);
  });

  it('with an image is an image block, and with other bytes a resource', async () => {
    answering({ type: 'image/png', raw: PNG });
    expect((await api.result('read'))?.content).toEqual([
      { type: 'image', mimeType: 'image/png', data: PNG.toString('base64') },
    ]);
    answering({ type: 'application/zip', raw: PNG });
    expect((await api.result('read')).content[1].resource).toMatchObject({
      mimeType: 'application/zip',
      blob: PNG.toString('base64'),
    });
    expect(
      await api.call('evaluate', { code: "app.request('GET /a').then((bytes) => bytes.toString('hex'))" }),
    ).toBe(PNG.toString('hex'));
  });

  it('that is cut off after its 2xx is a success', async () => {
    answering(
      (_, response) =>
        void response.writeHead(201, { 'content-length': 99 }).write('{', () => response.destroy()),
    );
    expect(await api.call('write')).toMatch(
      /answered 201. The reply was cut off. The request was carried out/,
    );
  });

  it.each([
    ['the connection drops', (_, response) => void response.destroy()],
    ['it is a 5xx', { status: 504 }],
    ['it is a redirect', { status: 303 }],
  ])('says of a write, and of no read, that it may have been carried out if %s', async (_, reply) => {
    answering(reply);
    expect((await api.call('write')).message).toMatch(MAY_BE_DONE);
    expect((await api.call('read')).message).not.toMatch(MAY_BE_DONE);
  });

  it('that never comes says so too', async () => {
    answering(() => undefined);
    expect(await api.call('write')).toEqual({
      error_type: 'timeout',
      message: expect.stringMatching(MAY_BE_DONE),
    });
  });

  const STACK = 'Error: no\n    at run (/srv/app/a.js:1:2)\n    at new Promise (<anonymous>)';
  it.each([
    [{ message: 'Bad.', violations: [{ field: 'a' }] }, 'Bad.; {"violations":[{"field":"a"}]}'],
    [{ statusCode: 422, error: 'Unprocessable Entity', message: ['a', 'b'] }, 'a; b'],
    [
      { title: 'Bad.', detail: 'Too long.', 'invalid-params': ['a'] },
      'Too long.; {"title":"Bad.","invalid-params":["a"]}',
    ],
    [{ error: STACK, cause: { lines: STACK.split('\n') } }, 'Error: no; {"cause":{"lines":["Error: no"]}}'],
    [{ message: 'Bad.', exception: 'E', file: '/srv/a.php', line: 3, trace: [{}] }, 'Bad.'],
    [{ message: 'Bad.', file: 'a.csv', line: 3 }, 'Bad.; {"file":"a.csv","line":3}'],
    ['No.\nTraceback (most recent call last):\n  File "/srv/a.py", line 1', 'No.'],
    ['No.\n\tat com.example.A.run(A.java:12)', 'No.'],
  ])('with the 4xx %j keeps its details, and no stack', async (body, expected) => {
    answering({ status: 422, [typeof body === 'string' ? 'raw' : 'json']: body });
    expect((await api.call('write')).message).toBe(`422 Unprocessable Entity: ${expected}`);
  });
});

it("Express's own error page gives its message, and no stack", async () => {
  const app = express().set('env', 'test');
  app.get('/a', (_, __, next) => next(Object.assign(new Error('Not <yours>.'), { status: 403 })));
  const api = await serveApi({
    url: await listen(createServer(app)),
    openapi: documentOf({ paths: { '/a': { get: {} } } }),
    tools: { a: 'GET /a' },
  });
  expect((await api.call('a')).message).toBe('403 Forbidden: Error: Not <yours>.');
});

it('a write that was never sent does not say that it may have been carried out', async () => {
  const closed = createServer();
  const url = await listen(closed);
  closed.close();
  const api = await serveApi({
    url,
    openapi: documentOf({ paths: { '/a': { post: {} } } }),
    tools: { a: 'POST /a' },
  });
  expect((await api.call('a')).message).toBe('The application is out of reach.');
});

it('result trims a reply that is past the limit, and its failure says that the write was carried out', async () => {
  const stub = await stubApi();
  const source =
    "{ tools: { a: { route: 'POST /a', description: 'A.', input: z.object({}), result: (body) => body.data.id } } }";
  const api = await serveApi({ url: stub.url }, { source, variables: { OPENENV_MAX_RESULT_BYTES: '5000' } });
  stub.answer = () => ({ json: { data: { id: 7 }, noise: 'x'.repeat(9000) } });
  expect(await api.call('a')).toBe(7);
  stub.answer = () => ({ json: {} });
  expect((await api.call('a')).message).toMatch(/error id.*was carried out/);
});

describe('app.me that can give no id', () => {
  it('stops the start if it needs an argument', async () => {
    await expect(serveApi({ url: 'http://127.0.0.1:1', me: 'GET /users/{id}' })).rejects.toThrow(
      /app.me: It needs id/,
    );
  });

  it('names the cause', async () => {
    const stub = await stubApi();
    const api = await serveApi({ url: stub.url, me: 'GET /me' });
    const ask = (token, reply) => {
      stub.answer = () => reply;
      return api.post('/mcp', { jsonrpc: '2.0', id: 1, method: 'tools/list' }, { token });
    };
    expect(JSON.stringify((await ask('a', { status: 404 })).body)).toMatch(
      /app.me is .*GET \/me.* answers 404/,
    );
    expect(JSON.stringify((await ask('b', { raw: '<html>' })).body)).toMatch(/not a JSON object/);
    expect((await ask('c', { json: { data: { id: 1 } } })).status).toBe(401);
    expect(api.output.stderr).toMatch(/app.me gave no id or sub.*Its fields are: data/);
  });
});

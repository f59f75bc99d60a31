import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { Environment } from 'openenv-nest';
import { testEnvironment } from 'openenv-nest/testing';
import { SMTPServer } from 'smtp-server';
import { atEnd, temporaryFolder } from '../support/cleanup.js';
import { refusalOf, serveConnected } from '../support/connected.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { eventually } from '../support/wait.js';

/** A shared key, so that TLS needs no certificate. */
const PSK = { ciphers: 'PSK-AES128-GCM-SHA256', maxVersion: 'TLSv1.2' };
const PSK_CLIENT = `...${JSON.stringify(PSK)}, checkServerIdentity() {}, pskCallback: () => ({ psk: Buffer.alloc(16), identity: 'a' })`;
const PATH = join(temporaryFolder(), 'service.sock');

/** What the services have received. */
let heard = [];
const ports = {};
const at = (name) => (name === 'unix' ? PATH : `127.0.0.1:${ports[name]}`);

beforeAll(async () => {
  const echo = (peer) =>
    peer.on('error', () => {}).on('data', (data) => heard.push(String(data)) && peer.write(data));
  const answer = (request, response) => heard.push(request.url) && response.end('ok');
  const smtp = new SMTPServer({
    disabledCommands: ['STARTTLS', 'AUTH'],
    disableReverseLookup: true,
    onMailFrom: (_address, _session, done) => heard.push('mail') && done(),
    onData: (stream, _session, done) => stream.resume().on('end', done),
  }).on('error', () => {});
  const servers = {
    tcp: createServer(echo),
    other: createServer(echo),
    tls: createTlsServer({ ...PSK, pskCallback: () => Buffer.alloc(16) }, echo),
    http: createHttpServer({ keepAliveTimeout: 60_000 }, answer),
    http2: createHttp2Server(answer),
    smtp: smtp.server,
  };
  for (const [name, server] of Object.entries(servers)) {
    await once(server.listen(0, '127.0.0.1').unref(), 'listening');
    ports[name] = server.address().port;
  }
  await once(createServer(echo).listen(PATH).unref(), 'listening');
  const udp = createSocket('udp4').on('message', (data, { port }) => {
    heard.push(String(data));
    udp.send(data, port, '127.0.0.1');
  });
  await once(udp.bind(0, '127.0.0.1'), 'listening');
  atEnd(() => udp.close());
  ports.udp = udp.address().port;
});
beforeEach(() => (heard = []));

const ONCE = `const { once } = require('events');`;
const exchange = (socket) =>
  `${ONCE} const socket = ${socket}; socket.write('hi'); await once(socket, 'data'); return 'ok'`;
const tcp = (name, host = '127.0.0.1') => `require('net').connect(${ports[name]}, '${host}')`;
const tls = (more) => `require('tls').connect({ ${more}, ${PSK_CLIENT} })`;
const get = (agent) =>
  `${ONCE} const [reply] = await once(require('http').get('http://${at('http')}/', { agent: ${agent} }), 'response');
  await once(reply.resume(), 'end'); return 'ok'`;
const fetching = (options = '{}') =>
  `const text = await (await fetch('http://${at('http')}/', ${options})).text(); await new Promise(setImmediate); return text`;
const mailer = (pool) =>
  `require('nodemailer').createTransport({ host: '127.0.0.1', port: ${ports.smtp}, pool: ${pool} })`;
const mail = (transport) => `await ${transport}.sendMail({ from: 'a@a.test', to: 'b@b.test' }); return 'ok'`;
const datagram = (socket, address) =>
  `${ONCE} const socket = ${socket}; const send = require('util').promisify(socket.send.bind(socket));
  await Promise.all([once(socket, 'message'), send('hi', ${address})]); return 'ok'`;

/** Clients that all episodes share. `early` ones connect before the server has seen the class. */
const sharedClients = () => ({
  ON_LOAD: `${ONCE} state.early = ${tcp('tcp')}; await once(state.early, 'connect');
    state.earlyUnix = require('net').connect('${PATH}'); await once(state.earlyUnix, 'connect')`,
  ON_START: `${ONCE} state.tcp = ${tcp('tcp')}; state.unix = require('net').connect('${PATH}');
    state.tls = ${tls(`host: '127.0.0.1', port: ${ports.tls}`)}; await once(state.tls, 'secureConnect');
    const plain = ${tcp('tls')}; await once(plain, 'connect');
    state.upgraded = ${tls('socket: plain')}; await once(state.upgraded, 'secureConnect');
    state.agent = new (require('http').Agent)({ keepAlive: true });
    state.http2 = require('http2').connect('http://${at('http2')}'); await once(state.http2, 'connect');
    state.mailer = ${mailer(true)};
    state.udp = require('dgram').createSocket('udp4'); state.udp.connect(${ports.udp}, '127.0.0.1'); await once(state.udp, 'connect')`,
});

const USES = [
  ['a new TCP connection', 'tcp', () => exchange(tcp('tcp'))],
  ['a new TLS connection', 'tls', () => exchange(tls(`host: '127.0.0.1', port: ${ports.tls}`))],
  ['a new Unix socket', 'unix', () => exchange(`require('net').connect('${PATH}')`)],
  ['a new HTTP request', 'http', () => get('false')],
  ['a new SMTP connection', 'smtp', () => mail(mailer(false))],
  [
    'a datagram',
    'udp',
    () =>
      datagram(`require('dgram').createSocket('udp4')`, `0, 2, ${ports.udp}, '127.0.0.1'`).replace(
        "'hi'",
        "Buffer.from('hi')",
      ),
  ],
  ['a shared TCP client', 'tcp', () => exchange('state.tcp')],
  ['a client that connected as its file loaded', 'tcp', () => exchange('state.early')],
  ['a Unix socket that connected as its file loaded', 'unix', () => exchange('state.earlyUnix')],
  ['a shared Unix socket', 'unix', () => exchange('state.unix')],
  ['a shared TLS client', 'tls', () => exchange('state.tls')],
  ['a client that has turned to TLS', 'tls', () => exchange('state.upgraded')],
  ['a kept-alive HTTP agent', 'http', () => get('state.agent')],
  ['fetch, with a kept-alive socket', 'http', () => fetching()],
  ['a POST by fetch', 'http', () => fetching(`{ method: 'POST', body: 'x' }`)],
  [
    'a shared HTTP/2 session',
    'http2',
    () => `${ONCE} await once(state.http2.request({ ':path': '/' }).resume(), 'end'); return 'ok'`,
  ],
  ['a pool of SMTP connections', 'smtp', () => mail('state.mailer')],
  ['a connected UDP socket', 'udp', () => datagram('state.udp', '')],
];

describe('with no allowConnections', () => {
  let server;
  beforeAll(async () => (server = await serveConnected(sharedClients())));

  it.each(USES)('%s is refused and counted, and works in effects before and after', async (_, name, code) => {
    const episode = await server.episode();
    expect([await episode.inEffect(code()), await episode.toolErrors()]).toEqual(['ok', 0]);
    expect(await episode.direct(code())).toEqual(refusalOf(at(name)));
    expect(await (await server.episode()).inEffect(code())).toBe('ok');
    expect([heard.length, await episode.toolErrors()]).toEqual([2, 1]);
  });

  it('logs each destination once', () => {
    const warnings = server.logs().filter(({ level }) => level !== 'info');
    expect(warnings.map(({ msg }) => /to (\S+),.*allowConnections/.exec(msg)?.[1])).toEqual(
      ['tcp', 'tls', 'unix', 'http', 'smtp', 'udp', 'http2'].map(at),
    );
  });

  it('refuses the data of end() too', async () => {
    const episode = await server.episode();
    expect(await episode.direct(`state.tcp.end('bye')`)).toEqual(refusalOf(at('tcp')));
    expect([await episode.inEffect(exchange('state.tcp')), heard]).toEqual(['ok', ['hi']]);
  });

  it("refuses a request that waited behind an effect's for the one connection", async () => {
    const episode = await server.episode();
    const request = (path) =>
      `state.one.request({ path: '${path}', method: 'GET' }).then(({ body }) => body.text())`;
    await episode.inEffect(
      `state.one = new (require('undici').Client)('http://${at('http')}'); await ${request('/0')}`,
    );
    const both = `const [, second] = await Promise.all([state.effect('first', () => ${request('/1')}), ${request('/2')}]); return second`;
    expect([await episode.direct(both), heard]).toEqual([refusalOf(at('http')), ['/0', '/1']]);
  });

  it('counts a refusal in reset, or after a call has returned, with the next step', async () => {
    const episode = await server.episode({ code: exchange(tcp('tcp')) });
    await episode.direct(`setTimeout(() => ${tcp('other')}.on('error', () => {}), 50)`);
    expect(await episode.toolErrors()).toBe(1);
    await eventually(() => expect(server.output.stderr).toContain(at('other')));
    await episode.direct('');
    await episode.direct('');
    expect(await episode.toolErrors()).toBe(2);
  });

  it('lets a ChatModel, a child process and the export of a span through', async () => {
    const model = await scriptedEndpoint(() => ({ text: 'Hello.' }));
    atEnd(() => model.close());
    const episode = await server.episode();
    const ask = `return new state.ChatModel({ url: '${model.url}', model: 'm' }).reply([{ role: 'user', content: 'Hi' }])`;
    expect([await episode.direct(ask), await episode.direct(ask)]).toEqual(['Hello.', 'Hello.']);
    const pipe = `const child = require('child_process').spawn(process.execPath, ['-e', 'process.stdin.pipe(process.stdout)']);
      child.stdin.end('piped'); return require('stream/consumers').text(child.stdout)`;
    expect(await episode.direct(pipe)).toBe('piped');
    await episode.direct(`const { NodeTracerProvider, SimpleSpanProcessor } = require('@opentelemetry/sdk-trace-node');
      const exporter = { export: (_, done) => fetch('http://${at('http')}/spans').then(() => done({ code: 0 })) };
      const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
      provider.register(); provider.getTracer('own').startSpan('inner').end()`);
    await eventually(() => expect(heard).toContain('/spans'));
    expect(await episode.toolErrors()).toBe(0);
  });
});

it('counts a swallowed refusal in a worker thread too', async () => {
  const episode = await (await serveConnected({ OPENENV_WORKERS: '1' })).episode();
  expect(await episode.direct(exchange(tcp('tcp')))).toEqual(refusalOf(at('tcp')));
  expect(await episode.toolErrors()).toBe(1);
});

it('refuses nothing in production', async () => {
  const server = await serveConnected({ OPENENV_MODE: 'production' });
  const call = { name: 'direct', arguments: { code: exchange(tcp('tcp')) } };
  expect((await server.rpc('tools/call', call)).result.data).toBe('ok');
});

describe('allowConnections', () => {
  it("admits every port of a host, also by the name's address, and a socket's path", async () => {
    const options = { allowConnections: ['LocalHost', PATH] };
    const episode = await (await serveConnected({ ...sharedClients(), options })).episode();
    for (const [use, , code] of USES) expect([use, await episode.direct(code())]).toEqual([use, 'ok']);
    expect(await episode.direct(exchange(tcp('tcp', 'localhost')))).toBe('ok');
    expect(await episode.toolErrors()).toBe(0);
  });

  it('admits only the port that it names', async () => {
    const episode = await (await serveConnected({ options: { allowConnections: [at('tcp')] } })).episode();
    expect(await episode.direct(exchange(tcp('tcp')))).toBe('ok');
    expect(await episode.direct(exchange(tcp('other')))).toEqual(refusalOf(at('other')));
  });

  class Services {}
  const malformed = [
    'https://a.test',
    '*.a.test',
    '*',
    'a.test:0',
    'a.test:70000',
    'a.test/v1',
    '6379',
    '',
    80,
  ];
  it.each([
    [{ imports: [Services], allowConnections: 'a.test' }, /allowConnections must be a list/],
    ...malformed.map((entry) => [
      { imports: [Services], allowConnections: [entry] },
      /allowConnections takes/,
    ]),
    [{ allowConnections: ['a.test'] }, /allowConnections does nothing without imports/],
  ])('stops the start for %j', async (options, message) => {
    @Environment({ name: 'wrong', ...options })
    class Wrong {}
    await expect(async () => testEnvironment(Wrong)).rejects.toThrow(message);
  });
});

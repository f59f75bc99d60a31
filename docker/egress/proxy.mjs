// An HTTP proxy that connects only to the HOST:PORT entries of EGRESS. A name is matched as text, before any look-up.
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';

const { EGRESS = '', HOST = '0.0.0.0', PORT = '3128' } = process.env;
const ENTRY = /^([a-z\d_][\w.-]*|\[[\da-f:]+\]):([1-9]\d{0,4})$/;

const listed = new Map();
for (const entry of EGRESS.toLowerCase()
  .split(/[\s,]+/)
  .filter(Boolean)) {
  const [, host, port] = ENTRY.exec(entry) ?? [];
  if (!host || port > 65_535) {
    console.error(`EGRESS must list HOST:PORT, such as api.example.com:443, not ${JSON.stringify(entry)}.`);
    process.exit(1);
  }
  listed.set(entry, { host: host.replace(/^\[|\]$/g, ''), port: Number(port) });
}

function admit(target) {
  const address = listed.get(target.toLowerCase());
  if (!address) console.error(`Refused ${JSON.stringify(target.slice(0, 300))}, which is not in EGRESS.`);
  return address;
}

const server = createServer({ requestTimeout: 0 }, (asked, answer) => {
  const url = URL.canParse(asked.url) && new URL(asked.url);
  const address = admit(url.protocol === 'http:' ? `${url.hostname}:${url.port || 80}` : '');
  if (!address) return answer.writeHead(403).end('The host is not in EGRESS.\n');
  const headers = { ...asked.headers, host: url.host };
  const onward = request({ ...address, method: asked.method, path: url.pathname + url.search, headers });
  onward.on('response', (reply) => {
    // The parser lets through a status that can't be written.
    answer.writeHead(reply.statusCode < 100 ? 502 : reply.statusCode, reply.rawHeaders);
    pipeline(reply, answer, () => {});
  });
  onward.on('error', ({ message }) =>
    answer.headersSent ? answer.destroy() : answer.writeHead(502).end(message),
  );
  answer.on('close', () => onward.destroy());
  asked.pipe(onward);
});

server.on('connect', ({ url }, client, head) => {
  client.on('error', () => {});
  // Node's fetch leaves out the port where it is 80.
  const address = admit(/:\d+$/.test(url) ? url : `${url}:80`);
  if (!address) return client.end('HTTP/1.1 403 Forbidden\r\n\r\n', () => client.destroy());
  const onward = connect({ ...address, noDelay: true, keepAlive: true, allowHalfOpen: true });
  const fail = () => client.end('HTTP/1.1 502 Bad Gateway\r\n\r\n', () => client.destroy());
  client.on('close', () => onward.destroy());
  onward.on('error', fail).on('connect', () => {
    onward.off('error', fail);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    onward.write(head);
    pipeline(client, onward, client, () => {});
  });
});

server.listen(Number(PORT), HOST, () =>
  console.log(`Port ${server.address().port} leads to: ${[...listed.keys()].join(', ') || 'nowhere'}`),
);
process.on('SIGTERM', () => process.exit());

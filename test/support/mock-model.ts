import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { atEnd } from './cleanup.js';

const JSON_TYPE = { 'content-type': 'application/json' };

export const says =
  (content, finish_reason = 'stop') =>
  (response) =>
    response
      .writeHead(200, JSON_TYPE)
      .end(JSON.stringify({ choices: [{ message: { role: 'assistant', content }, finish_reason }] }));
export const fails = (status) => (response) =>
  response
    .writeHead(status, { ...JSON_TYPE, 'retry-after-ms': '1' })
    .end('{"error":{"message":"mock trouble"}}');
export const sends = (type, body) => (response) =>
  response.writeHead(200, { 'content-type': type }).end(body);
export const hangs = () => {};
export const stalls = (response) => response.writeHead(200, JSON_TYPE).write('{"choices":');

/** An OpenAI-compatible endpoint on loopback. It gives the answers of `willAnswer` in turn, then repeats the last. */
export async function mockModel(...first) {
  let answers = first;
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ path: request.url, headers: request.headers, ...(await json(request)) });
    (answers.length > 1 ? answers.shift() : answers[0])(response, requests.at(-1));
  });
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  atEnd(() => server.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    willAnswer(...next) {
      answers = next;
      requests.length = 0;
    },
  };
}

/** `eval`'s flags for a mock, with one episode at a time, since its answers come in order. */
export const flagsFor = ({ url }) => ['--model', 'mock', '--base-url', url, '--concurrency', '1'];

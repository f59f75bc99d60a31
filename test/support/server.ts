import { spawn } from 'node:child_process';
import { request } from 'node:http';
import { join } from 'node:path';
import { text as readText } from 'node:stream/consumers';
import { atEnd, temporaryFolder } from './cleanup.js';
import { openSocket } from './socket.js';

export const ROOT = join(import.meta.dirname, '../..');
export const INFRA = 'infra-secret-0123';
export const AGENT = 'agent-secret-4567';
export const MODES = ['simulation', 'production'];
export const COUNTER = join(ROOT, 'examples/counter.ts');

export const fixture = (name) => join(ROOT, 'test/fixtures', name);
export const bearer = (token) => (token ? { authorization: `Bearer ${token}` } : {});

/** This process's variables, without any that would change the product's settings, or make Python compile its packages at each start. */
export function cleanEnv() {
  return Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(OPENENV_|RETAIL_|HOST$|PORT$|PYTHONDONTWRITEBYTECODE$)/.test(name),
    ),
  );
}

/** Runs a program, and stops it when the test file is done. `exited` gives its code and output. */
export function run(command, args, { env = {}, cwd = temporaryFolder(), ...options } = {}) {
  const quickPython = command.startsWith(join(ROOT, '.venv')) && {
    PYTHONPATH: join(ROOT, 'test/python/no-web-page'),
  };
  const child = spawn(command, args, { cwd, env: { ...cleanEnv(), ...quickPython, ...env }, ...options });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const exited = new Promise((resolve, reject) =>
    child.on('close', (code) => resolve({ code, ...output })).on('error', reject),
  );
  atEnd(async () => {
    const timer = setTimeout(() => child.kill('SIGKILL'), 5000);
    child.kill('SIGTERM');
    await exited.catch(() => {});
    clearTimeout(timer);
  });
  return { child, output, exited, cwd };
}

/**
 * Starts the built server in a folder of its own, on a free loopback port. If it doesn't start, this rejects with what
 * it printed. It runs in this process, unless it has `args`, or the test asks to `spawn` it: for signals,
 * crashes, stray errors, patched globals or a heap of its own. A spawned one can run as another `user`, or `through` a program.
 */
export async function serve(
  environment,
  variables = {},
  { cwd = temporaryFolder(), args, spawn, user, through = [] } = {},
) {
  const defaults = { PORT: '0', OPENENV_INFRA_TOKEN: INFRA, OPENENV_WORKERS: globalThis.workers };
  const env = { ...defaults, OPENENV_ENVIRONMENT: environment, ...variables };
  const [program, ...rest] = [...through, process.execPath, ...(args ?? [join(ROOT, 'dist/main.js')])];
  if (spawn || args || through.length > 0) return listening(run(program, rest, { cwd, env, ...user }));

  const output = { stdout: '', stderr: '' };
  const place = { cwd, env: { ...cleanEnv(), ...env } };
  const { server, failure } = await globalThis.inProcess.startInProcess(place, output);
  if (!server) throw new Error(`${output.stderr}${failure}\n`);
  atEnd(server.close);
  const stop = async (signal) => {
    if (signal) throw new Error('Only a spawned server takes a signal.');
    await server.close();
    return output;
  };
  return { cwd, output, ...at(server.url), logs: () => logsIn(output), stop };
}

export async function listening(running) {
  const { child, output, exited } = running;
  const url = await new Promise((resolve, reject) => {
    child.stdout.on('data', () => {
      const found = /listening +(\S+)\n/.exec(output.stdout);
      if (found) resolve(found[1]);
    });
    exited.then(({ code, stderr }) => reject(new Error(`exit ${code}: ${stderr}`)), reject);
  });
  const stop = (signal = 'SIGTERM') => (child.kill(signal), exited);
  return { ...running, ...at(url), logs: () => logsIn(output), stop };
}

/** The JSON lines of the log so far. */
const logsIn = ({ stderr }) =>
  stderr
    .split('\n')
    .slice(0, -1)
    .filter((line) => line.startsWith('{'))
    .map((line) => JSON.parse(line));

/** Callers of the server at `url`. They send the infrastructure token unless told otherwise; `null` sends none. */
export function at(url) {
  const http = async (method, path, body, { token = INFRA, headers = {} } = {}) => {
    const payload =
      body === undefined || typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
    const all = {
      ...(payload !== undefined && { 'content-type': 'application/json' }),
      ...bearer(token),
      ...headers,
    };
    // Not fetch, which won't send a Host of our choosing.
    const response = await new Promise((resolve, reject) =>
      request(url + path, { method, headers: all }, resolve)
        .on('error', reject)
        .end(payload),
    );
    const text = await readText(response);
    const isJson = /^application\/json/.test(response.headers['content-type']) && text;
    return {
      status: response.statusCode,
      headers: response.headers,
      text,
      body: isJson ? JSON.parse(text) : undefined,
    };
  };
  return {
    url,
    http,
    get: (path, options) => http('GET', path, undefined, options),
    post: (path, body, options) => http('POST', path, body, options),
    /** Plain JSON-RPC by POST. Gives the reply's body. */
    rpc: async (method, params, options) =>
      (await http('POST', '/mcp', { jsonrpc: '2.0', id: 1, method, params }, options)).body,
    socket: (path = '/ws', { token = INFRA, headers = {}, ...options } = {}) =>
      openSocket(url.replace('http', 'ws') + path, { ...bearer(token), ...headers }, options),
    activeSessions: async () => (await http('GET', '/sessions')).body.active_sessions,
  };
}

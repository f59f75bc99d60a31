import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import pg from 'pg';
import { atEnd, temporaryFolder } from './cleanup.js';

export async function freePort() {
  const server = createServer();
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Debian keeps the server's programs off the PATH. */
function usualPrograms() {
  const debian = '/usr/lib/postgresql';
  return existsSync(debian) ? join(debian, readdirSync(debian).at(-1), 'bin') : '';
}

/** Starts a PostgreSQL of its own on loopback, for this test file. Only a benchmark needs it to wait for the disk. */
export async function startPostgres({
  tls = false,
  fsync = false,
  bin = usualPrograms(),
  options = '',
} = {}) {
  const folder = temporaryFolder();
  chmodSync(folder, 0o777);
  const asUser = process.getuid?.() === 0 ? ['runuser', '-u', 'postgres', '--'] : [];
  const program = (name, ...args) => {
    const [command, ...rest] = [...asUser, join(bin, name), '-D', join(folder, 'data'), ...args];
    execFileSync(command, rest, { cwd: folder, stdio: 'ignore' });
  };
  const port = await freePort();
  let running = false;
  const start = () => {
    program(
      'pg_ctl',
      '-w',
      '-l',
      join(folder, 'log'),
      '-o',
      `-p ${port} -h 127.0.0.1 -k ${folder} -c fsync=${fsync}${tls ? ' -l' : ''} ${options}`,
      'start',
    );
    running = true;
  };
  const stop = () => {
    if (running) program('pg_ctl', '-w', '-m', 'immediate', 'stop');
    running = false;
  };
  program('initdb', '-A', 'trust', '-U', 'postgres', '-E', 'UTF8', '--no-sync');
  if (tls) {
    // With a certificate that nobody vouches for, and no connection without it.
    const [key, certificate] = ['server.key', 'server.crt'].map((name) => join(folder, 'data', name));
    const [command, ...rest] = [
      ...asUser,
      'openssl',
      'req',
      '-x509',
      '-newkey',
      'rsa:2048',
      '-nodes',
      '-subj',
      '/CN=test',
      '-keyout',
      key,
      '-out',
      certificate,
    ];
    execFileSync(command, rest, { cwd: folder, stdio: 'ignore' });
    writeFileSync(join(folder, 'data/pg_hba.conf'), 'hostssl all all 127.0.0.1/32 trust\n');
  }
  const pid = () => parseInt(readFileSync(join(folder, 'data/postmaster.pid'), 'utf8'));
  start();
  atEnd(stop);
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    log: join(folder, 'log'),
    start,
    stop,
    pid,
  };
}

export async function query(url, sql) {
  const client = new pg.Client(url);
  await client.connect();
  return client
    .query(sql)
    .then(({ rows }) => rows)
    .finally(() => client.end());
}

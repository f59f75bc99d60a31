import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { StartupError } from '../../../../protocol/errors.js';
import { ProcessTree } from '../../../../world/processes/process-tree.js';
import { locate } from '../../../../world/sandbox/programs.js';
import { childrenOf } from '../../runtime/proc.js';
import type { ServiceHost } from '../service.js';

const SOCKET = 'redis';
/** Redis loads this file as it starts. */
const SNAPSHOT = 'dump.rdb';

interface Running {
  child: ChildProcessWithoutNullStreams;
  stop(): Promise<unknown>;
}

/** Lua that runs `body` in each database that has keys, whose number is `db`. */
export const inEachDatabase = (body: string): string =>
  `for db in redis.call('info', 'keyspace'):gmatch('db(%d+):') do redis.call('select', db) ${body} end`;

/** A `redis-server` of one application's own, on a Unix socket. */
export class RedisServer {
  private constructor(
    private readonly running: Running,
    private readonly folder: string,
    readonly client: Redis,
  ) {}

  /** `snapshot` is the data that it starts with. */
  static async start(host: ServiceHost, password?: string, snapshot?: Buffer): Promise<RedisServer> {
    const { folder, serviceLauncher } = host;
    const path = join(folder, SOCKET);
    const command = locate('redis-server') ?? locate('valkey-server');
    if (!command)
      throw new StartupError(
        'app.env uses Redis, but neither redis-server nor valkey-server is on the PATH. Install one: apt-get install redis-server, or brew install redis.',
      );
    const args = [
      ...['--port', '0', '--unixsocket', path, '--dir', folder, '--save', ''],
      // At the default of ten a second, the housekeeping of hundreds of idle episodes takes a fifth of a core.
      ...['--hz', '2'],
      ...(password ? ['--requirepass', password] : []),
    ];
    if (snapshot) await writeFile(join(folder, SNAPSHOT), snapshot);
    const running = run(command, args, serviceLauncher);
    const { child } = running;
    let output = '';
    await new Promise<void>((resolve, reject) => {
      child.stderr.on('data', (text: Buffer | string) => (output += String(text)));
      child.stdout.setEncoding('utf8').on('data', (text: string) => {
        if (/ready to accept connections/i.test((output = (output + text).slice(-2000)))) resolve();
      });
      child
        .once('error', reject)
        .once('close', () => reject(new Error(`${command} did not start:\n${output}`)));
    });
    child.once('exit', () => host.lose('its Redis has exited'));
    const client = new Redis({ path, password, retryStrategy: () => null, enableReadyCheck: false });
    return new RedisServer(
      running,
      folder,
      client.on('error', () => {}),
    );
  }

  get path(): string {
    return join(this.folder, SOCKET);
  }

  async snapshot(): Promise<Buffer> {
    await this.client.save();
    return readFile(join(this.folder, SNAPSHOT));
  }

  async close(): Promise<void> {
    this.client.disconnect();
    await this.running.stop();
  }
}

/** Either way it ends with the server. Behind a `launcher` that takes no watchdog, whose search grows with every episode. */
function run(command: string, args: string[], [launcher, ...entry]: string[] = []): Running {
  if (!launcher) {
    const tree = new ProcessTree({ command, args, env: {} });
    const stop = () => {
      tree.kill();
      return tree.close();
    };
    return { child: tree.child, stop };
  }
  const child = spawn(launcher, [...entry, command, ...args], { env: {}, detached: true });
  const exited = once(child, 'exit').catch(() => undefined);
  const stop = () => {
    const isRunning = child.exitCode === null && child.signalCode === null;
    // Not the launcher, which must stay to reap it.
    for (const pid of isRunning ? childrenOf(child.pid as number) : []) killIfRunning(pid);
    return exited;
  };
  return { child, stop };
}

function killIfRunning(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
  }
}

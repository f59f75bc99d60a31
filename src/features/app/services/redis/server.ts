import { Redis } from 'ioredis';
import { StartupError } from '../../../../protocol/errors.js';
import { ProcessTree } from '../../../../world/processes/process-tree.js';
import { locate } from '../../../../world/sandbox/programs.js';

/** Lua that runs `body` in each database that has keys, whose number is `db`. */
export const inEachDatabase = (body: string): string =>
  `for db in redis.call('info', 'keyspace'):gmatch('db(%d+):') do redis.call('select', db) ${body} end`;

/** A `redis-server` of one application's own, on a Unix socket. */
export class RedisServer {
  private constructor(
    private readonly tree: ProcessTree,
    readonly client: Redis,
  ) {}

  static async start(
    path: string,
    folder: string,
    password: string | undefined,
    onExit: () => void,
  ): Promise<RedisServer> {
    const command = locate('redis-server') ?? locate('valkey-server');
    if (!command)
      throw new StartupError(
        'app.env uses Redis, but neither redis-server nor valkey-server is on the PATH. Install one: apt-get install redis-server, or brew install redis.',
      );
    const args = [
      '--port',
      '0',
      '--unixsocket',
      path,
      '--dir',
      folder,
      '--save',
      '',
      ...(password ? ['--requirepass', password] : []),
    ];
    const tree = new ProcessTree({ command, args, env: {} });
    let output = '';
    await new Promise<void>((resolve, reject) => {
      tree.child.stdout.setEncoding('utf8').on('data', (text: string) => {
        if (/ready to accept connections/i.test((output = (output + text).slice(-2000)))) resolve();
      });
      tree.child
        .once('error', reject)
        .once('close', () => reject(new Error(`${command} did not start:\n${output}${tree.stderr}`)));
    });
    tree.child.once('exit', onExit);
    const client = new Redis({ path, password, retryStrategy: () => null, enableReadyCheck: false });
    return new RedisServer(
      tree,
      client.on('error', () => {}),
    );
  }

  close(): Promise<void> {
    this.client.disconnect();
    this.tree.kill();
    return this.tree.close();
  }
}

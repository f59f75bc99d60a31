import { createHash } from 'node:crypto';
import { connect, type Socket } from 'node:net';
import { ONE_COMMAND, onClock, usesTime } from './clock.js';
import { replay, SessionLog, type RedisSession } from './sessions.js';
import { CommandReader, encode } from './wire.js';

/** Enough of a command to find the expiry of a SET. */
const WORDS_READ = 8;

const sha1Of = (script: string) => createHash('sha1').update(script, 'latin1').digest('hex');

export interface Script {
  /** On the episode's clock. */
  text: string;
  sha: string;
}

interface Connection {
  upstream: Socket;
  reader: CommandReader;
  /** Kept only for a parent. */
  log?: SessionLog;
  /** The scripts that it has sent in full. */
  loaded: Set<Script>;
  isInTransaction: boolean;
}

/** Passes an application's commands to its Redis, and puts those that use the time on the episode's clock. */
export class RedisProxy {
  /** How many bytes have been passed on. A new connection counts as one. */
  bytesSent = 0;
  /** A parent's commands that have changed the server itself, of which a snapshot of the data has nothing. */
  readonly serverCommands: string[][] = [];
  /** By the application's socket, in the order in which Redis has accepted them. */
  private readonly connections = new Map<Socket, Connection>();

  constructor(
    private readonly path: string,
    private readonly nowMs: () => number,
    private readonly isParent: boolean,
    /** By the SHA-1 by which the application knows each. */
    readonly scripts = new Map<string, Script>(),
  ) {}

  /** Whether Redis has yet to be handed some of the bytes. */
  get isWriting(): boolean {
    return [...this.connections.values()].some(
      ({ upstream }) => upstream.connecting || upstream.writableLength > 0,
    );
  }

  accept(client: Socket): void {
    this.pass(client, this.connect(client));
  }

  /** `listClients` gives the lines of CLIENT LIST for the application's connections, once Redis has sent all that it owes. */
  async detach(client: Socket, listClients: () => Promise<string[]>): Promise<RedisSession> {
    const { upstream, reader, log } = this.connections.get(client) as Connection;
    const late: Buffer[] = [];
    client.removeAllListeners('data');
    upstream
      .unpipe(client)
      .on('data', (chunk: Buffer) => late.push(chunk))
      .resume();
    const line = (await listClients())[[...this.connections.keys()].indexOf(client)] ?? '';
    const session = (log as SessionLog).sessionBy(line, reader.isEmpty);
    // A read that timed out just before the listing has been answered. One that did so after it is made again.
    if (!session.blockedIn) client.write(Buffer.concat(late));
    return session;
  }

  async resume(client: Socket, session: RedisSession): Promise<void> {
    const connection = this.connect(client);
    await replay(connection.upstream, session);
    this.pass(client, connection);
  }

  private connect(client: Socket): Connection {
    const upstream = connect(this.path).on('error', () => {});
    const log = this.isParent ? new SessionLog(this.serverCommands) : undefined;
    const connection = {
      upstream,
      reader: new CommandReader(),
      log,
      loaded: new Set<Script>(),
      isInTransaction: false,
    };
    this.bytesSent++;
    this.connections.set(client, connection);
    upstream.once('close', () => this.connections.delete(client));
    // Left to itself, the pipe would pause it afterwards, and an unread reply would keep it open for good.
    client.once('close', () => upstream.unpipe(client).end().resume());
    return connection;
  }

  private pass(client: Socket, connection: Connection): void {
    const { upstream, reader, log } = connection;
    upstream.pipe(client);
    client.on('data', (chunk: Buffer) => {
      const commands = reader.read(chunk);
      for (const command of commands) log?.note(command);
      const text = commands
        .map((each) => (Array.isArray(each) ? encode(this.rewrite(each, connection)) : each))
        .join('');
      this.bytesSent += text.length;
      upstream.write(text, 'latin1');
    });
  }

  private rewrite(command: string[], connection: Connection): string[] {
    const { loaded } = connection;
    const words = command.slice(0, WORDS_READ).map((word) => word.slice(0, 12).toLowerCase());
    const [name = '', subcommand] = words;
    const [, first = '', ...rest] = command;
    const run = (script: Script, suffix: string, args: string[]) => {
      const head = loaded.has(script) ? [`evalsha${suffix}`, script.sha] : [`eval${suffix}`, script.text];
      // Not in a transaction, which may be discarded before it has run.
      if (!connection.isInTransaction) loaded.add(script);
      return [...head, ...args, String(this.nowMs())];
    };
    if (/^(multi|exec|discard)$/.test(name)) connection.isInTransaction = name === 'multi';
    if (name === 'script' && subcommand === 'load') this.remember(rest[0] ?? '');
    if (name === 'script' && subcommand === 'flush') this.scripts.clear();
    if (usesTime(words)) return run(this.remember(ONE_COMMAND), '', ['0', ...command]);
    const [isScript, bySha, suffix = ''] = /^eval(sha)?(_ro)?$/.exec(name) ?? [];
    if (!isScript) return command;
    // Redis doesn't know a script that we don't, so the client hears NOSCRIPT and sends it.
    const script = bySha ? this.scripts.get(first.toLowerCase()) : this.remember(first);
    return script ? run(script, suffix, rest) : command;
  }

  private remember(original: string): Script {
    const key = sha1Of(original);
    const text = onClock(original);
    if (!this.scripts.has(key)) this.scripts.set(key, { text, sha: sha1Of(text) });
    return this.scripts.get(key) as Script;
  }
}

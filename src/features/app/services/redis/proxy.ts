import { createHash } from 'node:crypto';
import { connect, type Socket } from 'node:net';
import { ONE_COMMAND, onClock, usesTime } from './clock.js';

const LINE_END = '\r\n';
/** Enough of a command to find the expiry of a SET. */
const WORDS_READ = 8;

const sha1Of = (script: string) => createHash('sha1').update(script, 'latin1').digest('hex');

interface Script {
  /** On the episode's clock. */
  text: string;
  sha: string;
}

interface Connection {
  /** The scripts that it has sent in full. */
  loaded: Set<Script>;
  isInTransaction: boolean;
}

/** Passes an application's commands to its Redis, and puts those that use the time on the episode's clock. */
export class RedisProxy {
  /** How many bytes have been passed on. A new connection counts as one. */
  bytesSent = 0;
  private readonly upstreams = new Set<Socket>();
  /** By the SHA-1 by which the application knows each. */
  private readonly scripts = new Map<string, Script>();

  constructor(
    private readonly path: string,
    private readonly nowMs: () => number,
  ) {}

  /** Whether Redis has yet to be handed some of the bytes. */
  get isWriting(): boolean {
    return [...this.upstreams].some((socket) => socket.connecting || socket.writableLength > 0);
  }

  accept(client: Socket): void {
    const upstream = connect(this.path).on('error', () => {});
    const reader = new CommandReader();
    const connection: Connection = { loaded: new Set(), isInTransaction: false };
    this.bytesSent++;
    this.upstreams.add(upstream);
    upstream.once('close', () => this.upstreams.delete(upstream)).pipe(client);
    client.once('close', () => upstream.end().resume());
    client.on('data', (chunk: Buffer) => {
      const commands = reader
        .read(chunk)
        .map((each) => (Array.isArray(each) ? encode(this.rewrite(each, connection)) : each));
      const text = commands.join('');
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

function encode(words: string[]): string {
  return `*${words.length}${LINE_END}${words.map((word) => `$${word.length}${LINE_END}${word}${LINE_END}`).join('')}`;
}

/** Cuts what a client sends into commands. As Latin-1, each character is one byte. */
class CommandReader {
  private text = '';
  /** How long the text must be before another attempt can succeed. */
  private needed = 0;

  /** Gives each whole command as its words. A line that is no list of words is given as it is, for Redis to judge. */
  read(chunk: Buffer): (string[] | string)[] {
    const commands: (string[] | string)[] = [];
    this.text += chunk.toString('latin1');
    for (let command; this.text.length >= this.needed && (command = this.next()) !== undefined;)
      commands.push(command);
    return commands;
  }

  private next(): string[] | string | undefined {
    const { text } = this;
    let at = 0;
    const line = () => {
      const end = text.indexOf('\n', at) + 1;
      return end === 0 ? undefined : text.slice(at, (at = end));
    };
    const taken = <T>(command: T) => {
      this.text = text.slice(at);
      this.needed = 0;
      return command;
    };
    const head = line();
    if (head === undefined) return undefined;
    if (!/^\*\d+\r\n$/.test(head)) return taken(head);
    const words: string[] = [];
    while (words.length < parseInt(head.slice(1))) {
      const size = line();
      if (size === undefined) return undefined;
      if (!/^\$\d+\r\n$/.test(size)) return taken(text.slice(0, at));
      const end = at + parseInt(size.slice(1));
      this.needed = end + LINE_END.length;
      if (text.length < this.needed) return undefined;
      words.push(text.slice(at, end));
      at = this.needed;
    }
    return taken(words);
  }
}

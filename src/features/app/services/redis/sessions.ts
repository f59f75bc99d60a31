// What a parent's connection to Redis has set up, and how a clone's gets the same.
import { randomUUID } from 'node:crypto';
import type { Socket } from 'node:net';
import { Unfit } from '../../unfit.js';
import { encode } from './wire.js';

const SETS_SESSION =
  /^(auth|hello|select|reset|read(only|write)|[ps]?(un)?subscribe|client (setname|setinfo|no-evict|no-touch))\b/;
const SETS_SERVER = /^(config set|acl (setuser|deluser)|script (load|flush))$/;
/** Flags of CLIENT LIST. */
const UNFIT_FLAGS = { x: 'is inside MULTI', t: 'has client-side caching', O: 'is a MONITOR' };

export interface RedisSession {
  commands: string[][];
  /** The read for whose reply it waits. */
  blockedIn?: string[];
}

export class SessionLog {
  private readonly commands: string[][] = [];
  private last: string[] = [];
  private isWatching = false;
  private hasSilencedReplies = false;

  constructor(private readonly serverCommands: string[][]) {}

  /** A command that is one line of text has its words between spaces. */
  note(command: string[] | string): void {
    const words = Array.isArray(command) ? command : command.trim().split(/\s+/);
    const head = words
      .slice(0, 2)
      .map((word) => word.slice(0, 12))
      .join(' ')
      .toLowerCase();
    this.last = words;
    if (SETS_SESSION.test(head)) this.commands.push(words);
    if (SETS_SERVER.test(head)) this.serverCommands.push(words);
    if (/^(watch|unwatch|exec|discard)\b/.test(head)) this.isWatching = head.startsWith('watch');
    if (head === 'client reply') this.hasSilencedReplies = words[2]?.toLowerCase() === 'off';
  }

  /** `line` is the connection's in CLIENT LIST. `isWhole` is false where a part of a command has come. */
  sessionBy(line: string, isWhole: boolean): RedisSession {
    const [, flags = '', unread] = / flags=(\w*) .* qbuf=(\d+) /.exec(line) ?? [];
    const cause =
      Object.entries(UNFIT_FLAGS).find(([flag]) => flags.includes(flag))?.[1] ??
      (this.isWatching ? 'has keys under WATCH' : undefined) ??
      (this.hasSilencedReplies ? 'has its replies turned off' : undefined) ??
      (unread !== '0' || !isWhole ? 'has commands that have yet to run' : undefined);
    if (cause) throw new Unfit(`a connection to Redis ${cause}`);
    return { commands: this.commands, blockedIn: flags.includes('b') ? this.last : undefined };
  }
}

/** Gives a new connection the session. The replies are dropped, since the client has had them once. */
export async function replay(upstream: Socket, { commands, blockedIn }: RedisSession): Promise<void> {
  if (commands.length > 0) {
    // Unlike ECHO, PING is allowed in every mode of a connection.
    const mark = randomUUID();
    upstream.write([...commands, ['ping', mark]].map(encode).join(''), 'latin1');
    let replies = '';
    for await (const chunk of upstream.iterator({ destroyOnReturn: false })) {
      replies += (chunk as Buffer).toString('latin1');
      if (replies.endsWith(`${mark}\r\n`)) break;
    }
  }
  if (blockedIn) upstream.write(encode(blockedIn), 'latin1');
}

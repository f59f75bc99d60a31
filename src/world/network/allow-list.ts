import { lookup } from 'node:dns/promises';
import { isIP, isIPv6 } from 'node:net';
import { resolve } from 'node:path';
import { inspect } from 'node:util';
import { StartupError } from '../../protocol/errors.js';
import type { Destination } from './destination.js';

const PATH = /^(\.{0,2}\/|\0)./;
const HOST_AND_PORT = /^(?:\[(?<address>.+)\]|(?<name>\w[\w.-]*))(?::(?<port>\d+))?$/;
const MAX_PORT = 65_535;

interface Host {
  host: string;
  /** Undefined stands for every port. */
  port?: number;
}

/** The option `allowConnections`, checked. */
export class AllowList {
  private readonly hosts: Host[] = [];
  private readonly paths = new Set<string>();

  constructor(entries: unknown = []) {
    if (!Array.isArray(entries))
      throw new StartupError(`allowConnections must be a list, such as ['localhost:6379'].`);
    for (const entry of entries as unknown[]) {
      if (typeof entry === 'string' && PATH.test(entry)) this.paths.add(resolve(entry));
      else this.hosts.push(parseHost(entry));
    }
  }

  /** Some clients, such as nodemailer, look a name up themselves and then connect to its address. */
  async addAddresses(): Promise<void> {
    const add = async ({ host, port }: Host) => {
      // A name that has no address now still matches by name.
      const found = await lookup(host, { all: true }).catch(() => []);
      for (const { address } of found) this.hosts.push({ host: plainHost(address), port });
    };
    await Promise.all(this.hosts.filter(({ host }) => !isIP(host)).map(add));
  }

  has(destination: Destination): boolean {
    if ('path' in destination) return this.paths.has(resolve(destination.path));
    const wanted = plainHost(destination.host);
    return this.hosts.some(
      ({ host, port = destination.port }) => host === wanted && port === destination.port,
    );
  }
}

function parseHost(entry: unknown): Host {
  const text = typeof entry === 'string' ? entry : '';
  if (isIPv6(text)) return { host: plainHost(text) };
  const { address = '', name = '', port } = HOST_AND_PORT.exec(text)?.groups ?? {};
  // Digits alone would be a port with no host, or a mistyped address.
  const isHost = isIPv6(address) || isIP(name) !== 0 || /[a-z]/i.test(name);
  const isPort = port === undefined || (Number(port) >= 1 && Number(port) <= MAX_PORT);
  if (!isHost || !isPort)
    throw new StartupError(
      `allowConnections takes a host, host:port or a socket's path, such as 'localhost:6379' or '/run/redis.sock', not ${inspect(entry)}.`,
    );
  return { host: plainHost(address || name), port: port === undefined ? undefined : Number(port) };
}

/** Gives one spelling for each name or address. */
function plainHost(host: string): string {
  const short = isIPv6(host) ? URL.parse(`http://[${host}]`)?.hostname.slice(1, -1) : undefined;
  return short ?? host.toLowerCase().replace(/\.$/, '');
}

import { spawn, type ChildProcess } from 'node:child_process';
import { on, once } from 'node:events';
import type { Server } from 'node:net';
import { text } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { entryOf } from '../../../../world/namespaces/holder.js';
import type { Address } from '../../../../world/namespaces/listen-inside.js';
import { locate } from '../../../../world/sandbox/programs.js';
import { KOFFI, PRELOAD } from '../preload-files.js';
import { childrenOf } from '../proc.js';
import type { PortOrder } from './port-opener.js';

type Reply = [message: { failure?: string }, server: Server];

/**
 * Where the boundaries of one parent's clones are made. A child can only be forked into a process namespace below its
 * parent's. So this place has the parent's processes, with the host's files, and all that starts here ends with the
 * parent's boundary.
 */
export class Nursery {
  private readonly inTurn = pLimit(1);
  private readonly closed = new AbortController();
  private pid = 0;

  private constructor(
    private readonly helper: ChildProcess,
    private readonly nsenter: string,
    private readonly hasUserNamespace: boolean,
  ) {
    helper.on('error', () => {}).once('exit', () => this.closed.abort(new Error('its helper has exited')));
  }

  /** `holder` is that of the parent's boundary. */
  static async open(nsenter: string, holder: number, hasUserNamespace: boolean): Promise<Nursery> {
    const unshare = locate('unshare');
    if (!unshare) throw new Error('unshare is not on the PATH');
    const script = `require(${JSON.stringify(PRELOAD)}).openPorts(${JSON.stringify(KOFFI)})`;
    const entry = entryOf(holder, hasUserNamespace, ['--pid', '--net']);
    const helper = spawn(nsenter, [...entry, unshare, '--mount-proc', process.execPath, '-e', script], {
      env: {},
      detached: true,
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    const nursery = new Nursery(helper, nsenter, hasUserNamespace);
    const errors = text(helper.stderr as NodeJS.ReadableStream);
    await once(helper, 'message', { signal: nursery.closed.signal }).catch(async () => {
      throw new Error((await errors).trim());
    });
    nursery.pid = childrenOf(helper.pid as number)[0] as number;
    return nursery;
  }

  get isOpen(): boolean {
    return !this.closed.signal.aborted;
  }

  /** The command that runs the one after it here, as its only child. */
  get entry(): string[] {
    return [this.nsenter, ...entryOf(this.pid, this.hasUserNamespace, ['--mount', '--pid'])];
  }

  /** `holder` is a process in the network, by its id here. */
  listen(holder: number, addresses: Address[]): Promise<Server[]> {
    return this.inTurn(async () => {
      const servers: Server[] = [];
      if (addresses.length === 0) return servers;
      const replies = on(this.helper, 'message', { signal: this.closed.signal }) as AsyncIterable<Reply>;
      this.helper.send({ holder, addresses } satisfies PortOrder);
      for await (const [{ failure }, server] of replies) {
        if (failure) throw new Error(`no port could be opened in its network: ${failure}`);
        if (servers.push(server) === addresses.length) break;
      }
      return servers;
    });
  }
}

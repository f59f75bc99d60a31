import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readlinkSync, symlinkSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../../protocol/errors.js';
import type { Entrance } from '../../syscalls/namespaces.js';
import { Unfit } from '../../unfit.js';
import type { Application, Cloner } from '../application.js';
import type { Command } from '../commands.js';
import type { Survey } from '../messages.js';
import type { Peer } from '../peers.js';
import type { Session } from '../ports.js';
import { isRunning } from '../proc.js';
import type { SavedSchedule } from '../steps/scheduler.js';
import { ClonedProcess } from './cloned-process.js';
import { processesToClone, subjectOf } from './fitness.js';

const MARK_BYTES = 16;

type Connection =
  | { role: 'control' | 'input' | 'output' }
  /** `unread` is what the service had sent, and the parent had yet to read. */
  | { role: 'service'; session: Session; unread: Buffer }
  /** Its other side has ended it, as when a pool was just closing it, and the parent had yet to notice. */
  | { role: 'ended'; unread: Buffer };

interface FrozenProcess {
  peer: Peer;
  command: Command;
  /** In the order in which a clone makes them again. */
  connections: Connection[];
}

/** An application whose processes have stopped where their start left them, and now only fork. */
export class FrozenApplication implements Cloner {
  private lastFailure?: string;

  private constructor(
    private readonly parent: Application,
    private readonly processes: FrozenProcess[],
    private readonly schedule: SavedSchedule,
    private readonly layOut: (sockets: string) => void,
  ) {
    parent.peers.on('cloneFailed', (cause) => (this.lastFailure = cause));
  }

  /** Throws `Unfit` where a clone would not be what a new start is. The application can then only be stopped. */
  static async of(parent: Application): Promise<FrozenApplication> {
    const { host, peers, ports, scheduler } = parent;
    const toClone = processesToClone(parent);
    for (const { channel } of toClone) channel.order('freeze');
    while (!toClone.every(({ isFrozen }) => isFrozen)) await once(peers, 'frozen');
    await host.services.drain({});

    // Only the kernel knows which of a process's sockets is which of ours. So each is sent a mark to be found by.
    const sessions = new Map<string, Session>();
    for (const [socket, session] of await ports.detachAll()) {
      const mark = randomBytes(MARK_BYTES);
      sessions.set(mark.toString('hex'), session);
      await new Promise((resolve) => socket.write(mark, resolve));
    }
    const processes: FrozenProcess[] = [];
    for (const peer of toClone) {
      const subject = subjectOf(peer);
      const survey = await peer.channel.command('survey').catch((error: unknown) => {
        throw new Unfit(`${subject} ${messageOf(error)}`);
      });
      // A thread that is at work may hold a lock, which no clone could then ever take.
      while (!parent.fault && isRunning(host.enclosure.proc, peer.pid)) await sleep(1);
      const command = host.launch.commands.find(({ option }) => option === peer.identity.command) as Command;
      processes.push({ peer, command, connections: survey.map((each) => identify(each, sessions, subject)) });
    }
    return new FrozenApplication(parent, processes, scheduler.save(), layoutOf(host.enclosure.sockets.host));
  }

  /** Whether all of its processes still live. */
  get isWhole(): boolean {
    return this.processes.every(({ peer }) => !peer.channel.lost);
  }

  /** Makes `clone` run as the parent would from here on, in its own boundary. */
  async cloneInto(clone: Application): Promise<void> {
    this.layOut(clone.host.enclosure.sockets.host);
    clone.time.moment = this.parent.time.moment;
    await clone.host.services.setTime(clone.time.moment);
    const connecting: Promise<Socket>[] = [];
    // One after another and before any runs on, so that nothing takes the id that the next is to have.
    for (const frozen of this.processes) connecting.push((await this.fork(frozen, clone)).control);
    const controls = await Promise.all(connecting);

    const peers = new Map<Peer, Peer>();
    await Promise.all(
      this.processes.map(async ({ peer }, at) => {
        const control = controls[at] as Socket;
        const joining = clone.peers.admit(control, { isMain: peer === this.parent.peers.main });
        control.write('\n');
        peers.set(peer, await joining);
      }),
    );
    clone.scheduler.load(this.schedule, peers);
  }

  /** Why a clone could not be set up, if one has said so since the last call. */
  takeFailure(): string | undefined {
    const { lastFailure } = this;
    this.lastFailure = undefined;
    return lastFailure;
  }

  /** Resolves once the fork is made. `control` resolves once all of the clone's connections are restored. */
  private async fork({ peer, command, connections }: FrozenProcess, clone: Application) {
    const { ports, host } = clone;
    const entrance = host.enclosure.entrance as Entrance;
    const { name, accepted } = await ports.acceptInOrder(`clone-${peer.pid}`, connections.length);
    const socket = join(host.enclosure.sockets.inside, name);
    const child = new ClonedProcess(peer.channel, await peer.channel.command('clone', { entrance, socket }));
    clone.watchExit({ ...command, isDirect: true }, child);
    const control = accepted.then(async (sockets) => {
      const restoring = connections.map(async (connection, at) => {
        const socket = sockets[at] as Socket;
        if (connection.role === 'control') child.watch(socket);
        if (connection.role === 'output') {
          child.addOutput(socket);
          clone.readOutput(command, socket);
        }
        if (connection.role === 'ended') socket.end(connection.unread).resume();
        if (connection.role !== 'service') return;
        if (connection.unread.length > 0) socket.write(connection.unread);
        await ports.resume(socket, connection.session);
      });
      await Promise.all(restoring);
      return sockets.at(-1) as Socket;
    });
    // The caller awaits it only after the next fork.
    control.catch(() => undefined);
    return { control };
  }
}

function identify(found: Survey[number], sessions: Map<string, Session>, subject: string): Connection {
  if (found.role !== 'other') return found;
  const bytes = Buffer.from(found.unread, 'base64');
  const session = sessions.get(bytes.subarray(-MARK_BYTES).toString('hex'));
  if (session) return { role: 'service', session, unread: bytes.subarray(0, -MARK_BYTES) };
  if (found.isEnded) return { role: 'ended', unread: bytes };
  throw new Unfit(`${subject} has an open connection to itself or to another of its processes`);
}

/** The preloads have noted their ports and their names in the folder of sockets. Gives the function that does so in another. */
function layoutOf(folder: string): (other: string) => void {
  const entries = readdirSync(folder, { withFileTypes: true });
  const links = entries.filter((each) => each.isSymbolicLink()).map(({ name }) => name);
  const targets = links.map((name) => readlinkSync(join(folder, name)));
  const names = entries.some(({ name }) => name === 'names') ? readdirSync(join(folder, 'names')) : [];
  return (other) => {
    links.forEach((name, at) => symlinkSync(targets[at] as string, join(other, name)));
    for (const name of names) mkdirSync(join(other, 'names', name), { recursive: true });
  };
}

import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { messageOf, StartupError } from '../../../protocol/errors.js';
import type { HttpReply, HttpRequest } from '../routes/http-exchange.js';
import type { Command } from './commands.js';
import { CLONING_IS_SUSPECT, faultOf, type Fault, type Spawned } from './exits.js';
import { SHORT_TIMER_MS } from './messages.js';
import { Peers, type Peer } from './peers.js';
import { Ports } from './ports.js';
import { waitsForThread } from './proc.js';
import { programOf, writeLoader, type Surroundings } from './programs.js';
import { AppTime } from './steps/app-time.js';
import { Scheduler } from './steps/scheduler.js';
import type { SettleOptions } from './steps/settler.js';

const OUTPUT_TAIL = 4000;
/** For the last of a crashed process's output to arrive. */
const LAST_WORDS_MS = 200;
const DEADLOCK: Fault = {
  kind: 'lost',
  cause: `it waits for a thread that it doesn't have, ${CLONING_IS_SUSPECT}`,
};

/** The deployment that an application is part of. */
export interface ApplicationHost extends Surroundings {
  refused(destination: string): void;
  onOutput(command: string, text: string): void;
  onFault(fault: Fault): void;
}

/** Gives an application its processes, in place of its commands. */
export interface Cloner {
  cloneInto(clone: Application): Promise<void>;
}

/** One run of the application's commands, with all that they start. */
export class Application {
  /** Why it can't go on. */
  fault?: Fault;
  readonly time: AppTime;
  readonly scheduler: Scheduler;
  readonly peers = new Peers();
  readonly ports: Ports;
  private readonly stopped = new AbortController();
  private readonly waiters = new Set<(error: unknown) => void>();
  private pidsAtStartUp = '';
  private isClone = false;
  private tail = '';
  private killing?: Promise<void>;

  /** `startMs` is its time at first, where the environment has a clock. */
  constructor(
    readonly host: ApplicationHost,
    startMs?: number,
  ) {
    const { launch, services, enclosure } = host;
    const { peers, stopped } = this;
    const time = (this.time = new AppTime(startMs));
    const ports = (this.ports = new Ports(enclosure));
    const parts = { peers, services, ports, enclosure, time, stopped: stopped.signal };
    this.scheduler = new Scheduler(parts, launch.options.settleMs);
    peers.on('refused', (destination) => host.refused(destination));
  }

  /** The end of what it has written since the last request began. */
  get output(): string {
    return stripVTControlCharacters(this.tail).trim();
  }

  /** Resolves once the application listens, and it and its other processes are quiet. */
  start(): Promise<void> {
    return this.startBy(() => this.startCommands());
  }

  /** As `start`, with clones of the processes of `parent`. */
  startAsClone(parent: Cloner): Promise<void> {
    this.isClone = true;
    return this.startBy(async () => {
      await parent.cloneInto(this);
      this.pidsAtStartUp = String(this.host.enclosure.pids());
      await this.scheduler.settle();
    });
  }

  request(request: HttpRequest, options?: SettleOptions): Promise<HttpReply> {
    const { channel } = this.peers.main as Peer;
    this.tail = '';
    return this.orFail(this.scheduler.during(() => channel.command('request', request), options));
  }

  /** Gives the outcome of `work`, unless the application stops first. Then it rejects with the reason for that. */
  orFail<T>(work: Promise<T>): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const settled =
        <Value>(settle: (value: Value) => void) =>
        (value: Value) => {
          // The main process is gone, and how it ended is about to be known.
          if (this.peers.main?.channel.lost) return;
          this.waiters.delete(reject);
          settle(value);
        };
      work.then(settled(resolve), settled(reject));
      if (this.fault) reject(this.stopped.signal.reason as Error);
      else this.waiters.add(reject);
    });
  }

  /** Puts the processes back as they were after start-up, and tells whether they can serve another episode. */
  async rewind(): Promise<boolean> {
    if (String(this.host.enclosure.pids()) !== this.pidsAtStartUp || !this.scheduler.rewind()) return false;
    await rm(join(this.host.enclosure.sockets.host, 'names'), { recursive: true, force: true });
    return true;
  }

  /** Ends its processes. Only the first reason counts. */
  stop(fault: Fault): void {
    if (this.fault) return;
    const { kind, cause } = fault.kind === 'timeout' && this.isDeadlockedClone() ? DEADLOCK : fault;
    const { output } = this;
    this.fault = { kind, cause: output ? `${cause}. The end of its output:\n${output}\n` : cause };
    this.stopped.abort(new Error(this.fault.cause));
    this.host.onFault(this.fault);
    for (const reject of this.waiters) reject(this.stopped.signal.reason);
  }

  /** Resolves once its processes are gone. Its files stay. */
  kill(): Promise<void> {
    this.stop({ kind: 'lost', cause: 'it was stopped' });
    return (this.killing ??= this.host.enclosure.kill().finally(() => this.ports.close()));
  }

  /** As `kill`, for an enclosure that is about to be closed, and so ends the processes itself. */
  abandon(): Promise<void> {
    this.stop({ kind: 'lost', cause: 'it was stopped' });
    this.ports.close();
    return this.killing ?? Promise.resolve();
  }

  readOutput({ option }: Command, stream: Readable): void {
    stream.setEncoding('utf8').on('data', (text: string) => {
      this.tail = (this.tail + text).slice(-OUTPUT_TAIL);
      this.host.onOutput(option, text);
    });
  }

  watchExit(command: Command, child: Spawned): void {
    let last: Peer | undefined;
    const end = () => this.stop(faultOf(command, child, this.tail, last));
    const endIn = (delayMs: number) => void (this.fault || setTimeout(end, delayMs).unref());
    child.on('error', (error: Error) =>
      this.stop({ kind: 'lost', cause: `app.${command.option} can't be run: ${error.message}` }),
    );
    // The process's last notice may have yet to be read.
    child.once('exit', () => endIn(LAST_WORDS_MS)).once('close', () => setImmediate(end));
    const isOwn = (peer: Peer) =>
      peer === this.peers.main ? command.option === 'command' : isRootOf(command, peer);
    this.peers
      .on('joined', (peer) => void (isRootOf(command, peer) && (last = peer)))
      .on('left', (peer) => {
        if (!isOwn(peer)) return;
        last = peer;
        // A wrapper may outlive it, or start another.
        if (peer === this.peers.main || this.pidsAtStartUp)
          endIn(peer.ending ? LAST_WORDS_MS : SHORT_TIMER_MS);
      });
  }

  private async startBy(begin: () => Promise<void>): Promise<void> {
    const { startTimeoutS, stopping } = this.host.launch;
    const stop = () => this.stop({ kind: 'lost', cause: 'the server is shutting down' });
    const late = () =>
      this.stop({
        kind: 'lost',
        cause: `${this.lateness()} within ${startTimeoutS} s (OPENENV_STEP_TIMEOUT_S)`,
      });
    const timer = setTimeout(late, startTimeoutS * 1000);
    stopping.addEventListener('abort', stop);
    try {
      await this.prepare();
      if (stopping.aborted) stop();
      await this.orFail(begin());
    } catch (error) {
      throw new StartupError(`The application did not start: ${messageOf(error)}`);
    } finally {
      clearTimeout(timer);
      stopping.removeEventListener('abort', stop);
    }
  }

  /** Opens the services' ports, and tells the preload of them. */
  private async prepare(): Promise<void> {
    const { host, ports, peers } = this;
    const control = await ports.listen('control', (socket) => void peers.admit(socket));
    await writeLoader(host, { control, routes: await ports.expose(host.services.endpoints) });
  }

  /** The others come after the first, which may run the migrations that they need. */
  private async startCommands(): Promise<void> {
    const { peers, scheduler, host } = this;
    const [first, ...others] = host.launch.commands as [Command, ...Command[]];
    await scheduler.during(() => {
      this.spawn(first);
      return once(peers, 'listening');
    });
    if (others.length > 0) {
      await scheduler.settle();
      for (const command of others) this.spawn(command);
      while (!others.every((command) => this.hasJoined(command))) await once(peers, 'joined');
    }
    await scheduler.endStartUp();
    this.pidsAtStartUp = String(host.enclosure.pids());
  }

  private spawn(command: Command): void {
    this.stopped.signal.throwIfAborted();
    const child = this.host.enclosure.spawn(programOf(command, this.host, this.time.moment));
    for (const stream of [child.stdout, child.stderr]) this.readOutput(command, stream);
    this.watchExit(command, child);
  }

  private isDeadlockedClone(): boolean {
    const { proc } = this.host.enclosure;
    const isStuck = ({ pid, hasThreads }: Peer) => !hasThreads && waitsForThread(`${proc}/${pid}`);
    return this.isClone && [...this.peers.all].some(isStuck);
  }

  private hasJoined(command: Command): boolean {
    return [...this.peers.all].some((peer) => peer.identity.command === command.option && !peer.isLauncher);
  }

  /** What a start that takes too long has failed to do. */
  private lateness(): string {
    const { commands, options } = this.host.launch;
    if (this.isClone) return 'its clone did not take up its connections';
    const isListening = this.peers.main !== undefined;
    const absent = commands.slice(0, isListening ? undefined : 1).find((command) => !this.hasJoined(command));
    if (absent)
      return `no Node process of app.${absent.option} reported. It must run Node, and keep NODE_OPTIONS,`;
    if (isListening) return 'it did not become quiet';
    return `no HTTP server listened${options.port ? ` on port ${options.port}` : ''}`;
  }
}

function isRootOf({ option }: Command, { identity, isLauncher }: Peer): boolean {
  return identity.command === option && identity.isRoot && !isLauncher;
}

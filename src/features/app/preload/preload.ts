// Runs in each Node process of an episode's application, before the application's first import.
import { subscribe } from 'node:diagnostics_channel';
import { syncBuiltinESMExports } from 'node:module';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { isMainThread } from 'node:worker_threads';
import type { Identity, Moment, Notice, PreloadPlan } from '../runtime/messages.js';
import { answerCommands, type Handlers } from '../runtime/process-channel.js';
import { claimIdentity, givenIdentity, isLauncher, watchChildren } from './children.js';
import { watchEndings } from './endings.js';
import { Listeners } from './listeners.js';
import { guardNetwork } from './network.js';
import { compactHeap, ensureParentFlags, Parent } from './parent.js';
import { quiet, useOneThread } from './quiet.js';
import { seedRandomness } from './random.js';
import { connectDirectly } from './real.js';
import { mendRenames } from './renames.js';
import { Sends } from './sends.js';
import { followTime } from './time.js';
import { takeOverTimers } from './timer-functions.js';
import { Timers } from './timers.js';

export { openPorts } from '../runtime/clones/port-opener.js';

export function preload(plan: PreloadPlan): void {
  new Preload(plan).install();
  syncBuiltinESMExports();
}

class Preload {
  private readonly sends = new Sends();
  private readonly control = new Socket();
  private readonly listeners: Listeners;
  private parent?: Parent;
  private notify?: (notice: Notice) => void;
  private hasSpawned = false;
  private hasThreads = false;

  constructor(private readonly plan: PreloadPlan) {
    this.listeners = new Listeners(plan, this.sends, () => this.tell({ type: 'listening' }));
    this.sends.toServer.add(this.control);
  }

  install(): void {
    const { plan, sends, listeners } = this;
    const koffi = isMainThread && !isLauncher ? givenIdentity()?.koffi : undefined;
    const hasParentFlags = koffi !== undefined && ensureParentFlags(koffi);
    guardNetwork(plan, sends, listeners, (destination) => this.tell({ type: 'refused', destination }));
    if (plan.isConfined) mendRenames();
    // A worker thread has none, and keeps the real time and randomness.
    const identity = isMainThread ? claimIdentity(plan) : undefined;
    if (!identity) return;
    const enter = this.followMoments(identity);
    if (identity.takesCommands) this.join(identity, enter);
    if (koffi) this.parent = new Parent(koffi, hasParentFlags);
  }

  /** Puts time, randomness and children under the server's moments, and gives the function that takes the next. */
  private followMoments(identity: Identity): Handlers['enter'] {
    let { moment } = identity;
    const seedOf = ({ seed, stream }: Moment, name?: string) =>
      [seed, stream, name].filter(Boolean).join(' ');
    const reseed = seedRandomness(seedOf(moment, identity.name));
    followTime(() => moment);
    watchChildren(this.plan, {
      identity,
      moment: () => moment,
      onSpawn: (child) => {
        this.hasSpawned = true;
        this.sends.watchChannel(child);
      },
    });
    return (next, isMain) => {
      // The process that serves has the streams with no name, however it was started.
      if (seedOf(next) !== seedOf(moment)) reseed(seedOf(next, isMain ? '' : identity.name || 'command'));
      moment = next;
    };
  }

  /** From here on the server fires the process's timers, and asks it when it is quiet. */
  private join(identity: Identity, enter: Handlers['enter']): void {
    const { control, listeners, sends } = this;
    const timers = new Timers({
      keepAlive: (isNeeded) => void (isNeeded ? control.ref() : control.unref()),
      onDue: () => this.tell({ type: 'timer' }),
    });
    const announce = () => this.tell({ type: 'joined', pid: process.pid, isLauncher, identity });
    useOneThread();
    const restartUpkeep = takeOverTimers(timers, identity.koffi !== undefined);
    sends.watch(identity.isRoot);
    subscribe('worker_threads', () => void (this.hasThreads = true));
    watchEndings((cause) => this.tell({ type: 'ending', cause }));
    this.connect({
      enter,
      request: (request) => listeners.request(request),
      clearTimers: (ids) => ids.forEach((id) => timers.find(id)?.close()),
      settle: async (timer) => {
        if (timer !== null) timers.fire(timer);
        await quiet();
        const { hasSpawned, hasThreads } = this;
        this.hasSpawned = false;
        return { hasSent: sends.take(), hasSpawned, hasThreads, ...timers.report() };
      },
      freeze: async () => {
        await compactHeap();
        await quiet();
        this.parent?.freeze((control as unknown as { _handle: { fd: number } })._handle.fd);
        // Only a clone gets here.
        useOneThread();
        restartUpkeep();
        announce();
      },
    });
    control.on('close', () => process.exit(1));
    announce();
  }

  private connect(commands?: Handlers): (notice: Notice) => void {
    // Only after `connect` does it have a handle. An earlier `unref` would take effect late, and undo a `ref`.
    const socket = connectDirectly(this.control, join(this.plan.folder, this.plan.control)).unref();
    return (this.notify = answerCommands(socket, commands));
  }

  private tell(notice: Notice): void {
    (this.notify ?? this.connect())(notice);
  }
}

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Services } from '../../services/services.js';
import type { Enclosure } from '../enclosure.js';
import type { Report } from '../messages.js';
import type { Peer, Peers } from '../peers.js';
import type { Ports } from '../ports.js';
import type { AppTime } from './app-time.js';
import { NativeWork } from './native-work.js';
import { TimerTable, type Timer } from './timer-table.js';

export interface Parts {
  peers: Peers;
  services: Services;
  ports: Ports;
  enclosure: Enclosure;
  time: AppTime;
  /** Fires once the application can't go on. */
  stopped: AbortSignal;
}

export interface SettleOptions {
  /** A timer to fire first. */
  fires?: Timer<Peer>;
  /** Set for a request that a function of `outbound` makes, which can't wait for that function. */
  isCallback?: boolean;
}

/**
 * Finds the moment at which the whole application has nothing left to do but wait for its timers. That is so when,
 * after the services have answered everything, each process reports that it is quiet and nothing has moved meanwhile.
 */
export class Settler {
  readonly timers = new TimerTable<Peer>();
  private readonly native: NativeWork;
  private havePeersChanged = false;

  constructor(private readonly parts: Parts) {
    const { peers, ports, enclosure } = parts;
    this.native = new NativeWork(enclosure, () => {
      const { hasNativeClient } = ports;
      const all = [...peers.all];
      const threaded = all.filter(({ hasThreads }) => hasThreads || hasNativeClient);
      return { pids: all.map(({ pid }) => pid), threaded: threaded.map(({ pid }) => pid) };
    });
    const noteChange = () => {
      this.havePeersChanged = true;
      this.native.expectChange();
    };
    peers.on('joined', noteChange).on('left', (peer) => {
      noteChange();
      this.timers.forget(peer);
    });
  }

  /** Brings the processes and the services to the present moment. */
  async enter(): Promise<void> {
    const { peers, services, time, stopped } = this.parts;
    stopped.throwIfAborted();
    peers.enter(time.moment);
    await services.setTime(time.moment);
  }

  /** Tells whether anything moved. */
  async settle({ fires, isCallback = false }: SettleOptions = {}): Promise<boolean> {
    const { peers, services, ports, time, stopped } = this.parts;
    const fired = fires && this.timers.fire(fires, time.nowMs);
    for (let round = 0; ; round++) {
      await this.enter();
      await services.drain({ isCallback });
      await this.native.drain(() => stopped.aborted);
      ports.takeTraffic();
      this.havePeersChanged = false;
      const reports = await Promise.all([...peers.all].map((peer) => this.ask(peer, fired, round === 0)));
      // What a process sent before its report can be read by now, and is read in this turn.
      await nextTurn();
      stopped.throwIfAborted();
      const hasMoved =
        ports.takeTraffic() ||
        this.havePeersChanged ||
        reports.some((report) => !report || report.hasSent || report.hasSpawned) ||
        services.isBusy({ isCallback }) ||
        this.native.isBusy();
      if (!hasMoved) return round > 0;
    }
  }

  /** Gives nothing where the process has ended, as any but the main one may when its work is done. */
  private async ask(
    peer: Peer,
    fired: Timer<Peer> | undefined,
    isFirst: boolean,
  ): Promise<Report | undefined> {
    const { peers, time } = this.parts;
    try {
      const report = await peer.channel.command('settle', isFirst && fired?.owner === peer ? fired.id : null);
      if (peers.all.has(peer)) this.timers.update(peer, report, time.nowMs, fired);
      if (report.hasSpawned) this.native.expectChange();
      peer.hasThreads = report.hasThreads;
      return report;
    } catch (error) {
      if (!peer.channel.lost) throw error;
      return undefined;
    }
  }
}

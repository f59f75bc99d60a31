import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { HttpReply, HttpRequest } from '../routes/http-exchange.js';
import type { Moment, Report } from './messages.js';
import { ProcessChannel } from './process-channel.js';
import type { Services } from '../services/services.js';

type Peer = ProcessChannel;

/** The Node processes of one application, each by its preload. Most have one, but `npm start` or a worker makes more. */
export class Peers {
  /** Whether Redis may have changed since this was last cleared. */
  hasUsedRedis = true;
  readonly listening: Promise<void>;
  private onListening!: () => void;
  /** Each with its last report. */
  private readonly all = new Map<Peer, Report | undefined>();
  /** The one whose server takes the requests. */
  private main?: Peer;

  constructor(
    private readonly services: Services,
    private readonly owner: { refused: (destination: string) => void; onGone: () => void },
  ) {
    this.listening = new Promise((resolve) => (this.onListening = resolve));
  }

  get isGone(): boolean {
    return this.main?.lost !== undefined;
  }

  get nextTimerMs(): number {
    return Math.min(...[...this.all.values()].map((report) => report?.nextTimerMs ?? Infinity));
  }

  admit(socket: Socket): void {
    const peer = new ProcessChannel(socket);
    peer.onNotice = (notice) => {
      if (notice.type === 'refused') return this.owner.refused(notice.destination);
      if (notice.type === 'joined') return void this.all.set(peer, undefined);
      if (this.all.has(peer)) this.main ??= peer;
      if (this.main) this.onListening();
    };
    socket.once('close', () => {
      this.all.delete(peer);
      if (peer === this.main) this.owner.onGone();
    });
  }

  /** What a start that takes too long has failed to do. */
  lateness(port?: number): string {
    if (this.main) return 'it did not become quiet';
    if (this.all.size === 0) return 'no Node process reported. It must keep NODE_OPTIONS, and listen';
    return `no HTTP server listened${port ? ` on port ${port}` : ''}`;
  }

  async request(moment: Moment, request: HttpRequest): Promise<HttpReply> {
    const main = this.main as Peer;
    // A worker may hear of this request before it hears from us again.
    if (this.all.size > 1) await this.settle(moment);
    return main.command('request', moment, request);
  }

  /** Gives each process its `first` command, and resolves when all of them and their services are quiet. */
  async settle(moment: Moment, first = (peer: Peer) => peer.command('settle', moment)): Promise<void> {
    let reports = await this.askAll(first);
    while (await this.mayBeBusy(reports))
      reports = await this.askAll((peer) => peer.command('settle', moment));
  }

  async fireNext(moment: Moment): Promise<void> {
    const dueMs = this.nextTimerMs;
    const [owner] = [...this.all].find(([, report]) => report?.nextTimerMs === dueMs) ?? [];
    if (this.all.size > 1) await this.settle(moment);
    await this.settle(moment, (peer) => peer.command(peer === owner ? 'fireNext' : 'settle', moment));
  }

  fireParked(moment: Moment, isEnd: boolean): Promise<void> {
    return this.settle(moment, (peer) => peer.command('fireParked', moment, isEnd));
  }

  async rewind(moment: Moment): Promise<boolean> {
    return (await Promise.all([...this.all.keys()].map((peer) => peer.command('rewind', moment)))).every(
      Boolean,
    );
  }

  private async askAll(ask: (peer: Peer) => Promise<Report>): Promise<Report[]> {
    const reports: Report[] = [];
    const askOne = async (peer: Peer) => {
      try {
        const report = await ask(peer);
        if (this.all.has(peer)) this.all.set(peer, report);
        reports.push(report);
        this.hasUsedRedis ||= report.usedRedis;
      } catch (error) {
        // Any other process may end when its work is done.
        if (peer === this.main || !peer.lost) throw error;
      }
    };
    await Promise.all([...new Set([this.main as Peer, ...this.all.keys()])].map(askOne));
    return reports;
  }

  /** A process that is quiet may yet be woken by what is on its way. */
  private async mayBeBusy(reports: Report[]): Promise<boolean> {
    if (reports.some(({ usedService }) => usedService)) return this.services.drain().then(() => true);
    if (reports.length > 1 && reports.some(({ wasActive }) => wasActive)) return true;
    // The preload can't see a native driver's queries, so PostgreSQL is asked.
    const database = this.services.all.find(({ address }) => address);
    if (!database || reports.some(({ hasSeenDatabase }) => hasSeenDatabase)) return false;
    return (await database.isBusy?.()) === true && sleep(1, true);
  }
}

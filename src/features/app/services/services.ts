import type { Change } from '../../../protocol/replies.js';
import { outside, type TableKeys } from '../../../world/world.js';
import type { Moment } from '../runtime/messages.js';
import type { DelayedJobs, Endpoint, Service, ServiceHost, ServiceSource, Variables } from './service.js';

/** One deployment's services, used as one. */
export class Services {
  private readonly bySource = new Map<ServiceSource, Service>();
  private readonly calls = new Set<Promise<unknown>>();
  private readonly sentTo = new Set<string>();

  constructor(
    private readonly sources: ServiceSource[],
    private readonly host: ServiceHost,
    readonly keysOf: (table: string) => TableKeys | undefined,
  ) {}

  get all(): Service[] {
    return this.sources.flatMap((source) => this.bySource.get(source) ?? []);
  }

  get variables(): Variables {
    return Object.assign({}, ...this.all.map(({ variables }) => variables)) as Variables;
  }

  get endpoints(): Endpoint[] {
    return this.all.flatMap(({ endpoints = [] }) => endpoints);
  }

  get jobs(): DelayedJobs[] {
    return this.all.flatMap(({ jobs }) => jobs ?? []);
  }

  /** Makes each service ready for a start of the application. */
  async open(): Promise<void> {
    const open = async (source: ServiceSource) => {
      const kept = this.bySource.get(source);
      if (kept) await kept.renew?.();
      else this.bySource.set(source, await source.open(this.host));
    };
    // All must have ended before a failure is told, or `close` would miss one.
    for (const result of await Promise.allSettled(this.sources.map(open)))
      if (result.status === 'rejected') throw result.reason;
  }

  setTime(moment: Moment): Promise<void> {
    return this.each((service) => service.setTime?.(moment));
  }

  /** Whether a service may owe the application an answer. A callback can't wait for the function that has made it. */
  isBusy({ isCallback }: { isCallback?: boolean }): boolean {
    return (!isCallback && this.calls.size > 0) || this.all.some(({ isBusy }) => isBusy);
  }

  async drain({ isCallback }: { isCallback?: boolean }): Promise<void> {
    if (!isCallback) await Promise.allSettled(this.calls);
    await this.each((service) => service.isBusy && service.drain?.());
  }

  /** Keeps the services busy while the author's code answers for one. */
  track<T>(call: Promise<T>): Promise<T> {
    this.calls.add(call);
    return call.finally(() => this.calls.delete(call));
  }

  /** Hears of a mail or an outbound call, of which no service keeps a state. */
  noteSent(table: string): void {
    this.sentTo.add(table);
  }

  /** Names what has been written or sent since the last call. Numbers are left out, since a heartbeat's may rise. */
  async takeWrites(): Promise<string[]> {
    const written = await Promise.all(this.all.map(async (service) => service.takeWrites?.() ?? []));
    const names = [...written.flat(), ...this.sentTo].map((name) => name.replace(/\d+/g, '#'));
    this.sentTo.clear();
    return [...new Set(names)];
  }

  baseline(): Promise<void> {
    return this.each((service) => service.baseline?.());
  }

  async changes(): Promise<Change[]> {
    return (
      await outside(() => Promise.all(this.all.map(async (service) => service.changes?.() ?? [])))
    ).flat();
  }

  skipKeys(): Promise<void> {
    return this.each((service) => service.skipKeys?.());
  }

  started(): Promise<void> {
    return this.each((service) => service.started?.());
  }

  /** Gives the sources from which a frozen application's clones get their services. */
  async freeze(): Promise<ServiceSource[]> {
    const frozen = async (source: ServiceSource) => (await this.bySource.get(source)?.freeze?.()) ?? source;
    return outside(() => Promise.all(this.sources.map(frozen)));
  }

  rewind(): Promise<void> {
    this.sentTo.clear();
    return this.each((service) => service.rewind?.());
  }

  /** With `keepsRenewable`, it leaves open those that the next `open` can renew. */
  async close({ keepsRenewable = false } = {}): Promise<void> {
    this.calls.clear();
    this.sentTo.clear();
    const closing = [...this.bySource].filter(([, service]) => !(keepsRenewable && service.renew));
    for (const [source] of closing) this.bySource.delete(source);
    await Promise.all(closing.map(async ([, service]) => service.close?.()));
  }

  /** A service's own connections are the server's, and no episode's. */
  private async each(job: (service: Service) => unknown): Promise<void> {
    await outside(() => Promise.all(this.all.map(job)));
  }
}

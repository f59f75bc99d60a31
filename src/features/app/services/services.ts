import type { Change } from '../../../protocol/replies.js';
import type { TableKeys } from '../../../world/world.js';
import type { Moment } from '../runtime/messages.js';
import type { DelayedJobs, Endpoint, Service, ServiceHost, ServiceSource, Variables } from './service.js';

/** One deployment's services, used as one. */
export class Services {
  private readonly bySource = new Map<ServiceSource, Service>();

  constructor(
    private readonly sources: ServiceSource[],
    private readonly host: ServiceHost,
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

  keysOf(table: string): TableKeys | undefined {
    return this.sources.map((source) => source.keysOf?.(table)).find(Boolean);
  }

  /** Makes each service ready for a start of the application. */
  async open(): Promise<void> {
    for (const source of this.sources) {
      const kept = this.bySource.get(source);
      if (kept) await kept.renew?.();
      else this.bySource.set(source, await source.open(this.host));
    }
  }

  setTime(moment: Moment): Promise<void> {
    return this.each((service) => service.setTime?.(moment));
  }

  drain(): Promise<void> {
    return this.each((service) => service.drain?.());
  }

  baseline(): Promise<void> {
    return this.each((service) => service.baseline?.());
  }

  async changes(): Promise<Change[]> {
    return (await Promise.all(this.all.map(async (service) => service.changes?.() ?? []))).flat();
  }

  started(): Promise<void> {
    return this.each((service) => service.started?.());
  }

  rewind(): Promise<void> {
    return this.each((service) => service.rewind?.());
  }

  /** With `keepsRenewable`, it leaves open those that the next `open` can renew. */
  async close({ keepsRenewable = false } = {}): Promise<void> {
    const closing = [...this.bySource].filter(([, service]) => !(keepsRenewable && service.renew));
    for (const [source] of closing) this.bySource.delete(source);
    await Promise.all(closing.map(async ([, service]) => service.close?.()));
  }

  private async each(job: (service: Service) => unknown): Promise<void> {
    await Promise.all(this.all.map(job));
  }
}

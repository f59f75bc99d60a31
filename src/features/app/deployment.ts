import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Awaitable } from '../../authoring/hooks.js';
import { StartupError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import type { Stocked } from '../../world/stock.js';
import type { ChangeLog } from './change-log.js';
import { AppProcess, type Launch } from './runtime/app-process.js';
import type { ServiceHost, ServiceSource } from './services/service.js';
import { Services } from './services/services.js';

/** The episode that a deployment serves. */
export interface Tenant {
  readonly log: ChangeLog;
  run<T>(job: () => T): T;
  refused(): void;
  lose(cause: string): void;
}

/** A running application with its own services, which episodes get in turn. */
export class Deployment implements Stocked, ServiceHost {
  readonly services: Services;
  process!: AppProcess;
  folder = '';
  tenant?: Tenant;

  private constructor(
    private readonly launch: Launch,
    sources: ServiceSource[],
    private readonly seed: string,
  ) {
    this.services = new Services(sources, this);
  }

  static async start(launch: Launch, sources: ServiceSource[], seed = 'start-up'): Promise<Deployment> {
    const deployment = new Deployment(launch, sources, seed);
    try {
      await deployment.startProcess();
      return deployment;
    } catch (error) {
      await deployment.drop();
      throw error;
    }
  }

  get isUsable(): boolean {
    return !this.process.fault && this.services.all.every(({ isUsable }) => isUsable !== false);
  }

  record(table: string, row: Fields): void {
    this.tenant?.log.record(table, row);
  }

  async run<T>(job: () => Awaitable<T>): Promise<T> {
    return this.tenant ? this.tenant.run(job) : job();
  }

  refused(destination: string): void {
    this.launch.logRefusal(destination);
    this.tenant?.refused();
  }

  lose(cause: string): void {
    this.process?.lose(cause);
  }

  /** Makes it ready for another episode. It rejects where only a new deployment will do. */
  async restore(wasQuiet: boolean): Promise<void> {
    const { process, launch } = this;
    if (
      launch.options.reuse &&
      wasQuiet &&
      this.isUsable &&
      (await this.briefly(process.peers.rewind(process.startMoment)))
    )
      return this.briefly(this.rewindData());
    await this.stop({ keepsRenewable: true });
    await this.startProcess();
  }

  drop(): Promise<void> {
    return this.stop();
  }

  private async stop(options?: { keepsRenewable: boolean }): Promise<void> {
    await this.process?.close();
    await this.services.close(options);
    if (this.folder) await rm(this.folder, { recursive: true, force: true });
  }

  private async startProcess(): Promise<void> {
    const { launch, services, seed } = this;
    if (!existsSync(launch.options.cwd))
      throw new StartupError(`app.cwd does not exist: ${launch.options.cwd}`);
    this.folder = await mkdtemp(join(tmpdir(), 'openenv-app-'));
    await services.open();
    await services.setTime({ nowMs: launch.startMs, seed });
    this.process = await AppProcess.start(launch, services, this);
    this.process.onLost = (fault) => this.tenant?.lose(fault);
    await services.started();
  }

  private async rewindData(): Promise<void> {
    const { peers, startMoment } = this.process;
    await this.services.rewind();
    peers.hasUsedRedis = true;
    await peers.settle(startMoment);
  }

  private briefly<T>(work: Promise<T>): Promise<T> {
    return this.process.within(this.launch.startTimeoutS, work, 'it could not be put back in time');
  }
}

import type { Stocked } from '../../world/stock.js';
import type { AppCopy, AppTemplate } from './services/postgres/postgres.js';
import { AppProcess, type Launch } from './runtime/app-process.js';

/** A running application on its own database, which episodes get in turn. */
export class Deployment implements Stocked {
  process!: AppProcess;

  private constructor(
    private readonly launch: Launch,
    readonly database?: AppCopy,
  ) {
    if (database)
      database.copy.onLost = (error) => this.process?.lose(`its database was lost: ${error.message}`);
  }

  static async start(launch: Launch, template?: AppTemplate): Promise<Deployment> {
    const deployment = new Deployment(launch, await template?.copy());
    try {
      await deployment.startProcess();
      return deployment;
    } catch (error) {
      await deployment.drop();
      throw error;
    }
  }

  get isUsable(): boolean {
    return !this.process.fault && this.database?.copy.isUsable !== false;
  }

  /** Makes it ready for another episode. It rejects where only a new deployment will do. */
  async restore(wasQuiet: boolean): Promise<void> {
    const { process, database, launch } = this;
    if (
      launch.options.reuse &&
      wasQuiet &&
      this.isUsable &&
      (await this.briefly(process.peers.rewind(process.startMoment)))
    )
      return this.briefly(this.rewindData());
    await process.close();
    await database?.restore(true);
    await this.startProcess();
  }

  async drop(): Promise<void> {
    await this.process?.close();
    await this.database?.copy.drop();
  }

  private async startProcess(): Promise<void> {
    const { launch, database } = this;
    await database?.setClock({ nowMs: launch.startMs, seed: 'start-up' });
    this.process = await AppProcess.start(launch, database);
    await database?.acceptStart();
    if (!launch.options.reuse) return;
    await this.process.services.redis?.save();
    // So that a process's first episode starts from the same rows as its later ones.
    if (database?.plan.canUndo) await database.restore(false);
  }

  private async rewindData(): Promise<void> {
    const { peers, services, startMoment } = this.process;
    await Promise.all([this.database?.restore(false), services.redis?.restore()]);
    peers.hasUsedRedis = true;
    await peers.settle(startMoment);
  }

  private briefly<T>(work: Promise<T>): Promise<T> {
    return this.process.within(this.launch.startTimeoutS, work, 'it could not be put back in time');
  }
}

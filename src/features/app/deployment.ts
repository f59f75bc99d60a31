import { setTimeout as sleep } from 'node:timers/promises';
import type { Awaitable } from '../../authoring/hooks.js';
import type { Fields } from '../../protocol/wire.js';
import { scratchFolder, type ScratchFolder } from '../../world/processes/process-tree.js';
import type { Pooled } from '../../world/pool.js';
import type { TableKeys } from '../../world/world.js';
import { Application, type ApplicationHost } from './runtime/application.js';
import type { FrozenApplication } from './runtime/clones/frozen-application.js';
import { SCRATCH_PREFIX, type Enclosure, type EnclosureSource, type Layer } from './runtime/enclosure.js';
import type { Fault } from './runtime/exits.js';
import type { Launch } from './runtime/launch.js';
import type { ServiceHost, ServiceSource } from './services/service.js';
import { Services } from './services/services.js';
import { Waits } from './waits.js';

/** How long the last queries of an application that has stopped may take to end. */
const LAST_QUERIES_MS = 1000;

/** What all deployments of one environment are made from. */
export interface Blueprint {
  launch: Launch;
  enclosures: EnclosureSource;
  sources: ServiceSource[];
  /** Set where the deployments are clones. */
  parent?: ParentOfClones;
  keysOf: (table: string) => TableKeys | undefined;
  logRefusal(destination: string): void;
  /** Set at the log level `debug`. `context` names the episode, where there is one. */
  logOutput?: (command: string, text: string, context?: Fields) => void;
}

/** A frozen deployment, as its clones use it. */
export interface ParentOfClones {
  readonly application: FrozenApplication;
  /** False once it can fork no more. */
  readonly isUsable: boolean;
  /** A clone's folder, which goes with the parent's. */
  scratchFolder(): Promise<ScratchFolder>;
  /** Keeps the parent's boundary and services until the function that this gives is called. */
  hold(): () => Promise<void>;
}

/** The episode that a deployment serves. */
export interface Tenant {
  record(table: string, row: Fields): void;
  /** Runs the author's code. */
  run<T>(job: () => Awaitable<T>): Promise<T>;
  refused(): void;
  onOutput(command: string, text: string): void;
  onFault(fault: Fault): void;
}

/** A running application with its own enclosure and services, which episodes get in turn. */
export class Deployment implements Pooled, ServiceHost, ApplicationHost {
  readonly services: Services;
  readonly launch: Launch;
  application!: Application;
  enclosure!: Enclosure;
  layers!: Promise<Layer[]>;
  folder = '';
  tenant?: Tenant;
  readonly waits = new Waits();
  private readonly releaseParent?: () => Promise<void>;
  private removeFolder?: () => Promise<unknown>;

  private constructor(
    readonly blueprint: Blueprint,
    readonly isFirstRun: boolean,
    readonly isParent: boolean,
  ) {
    this.releaseParent = blueprint.parent?.hold();
    this.launch = blueprint.launch;
    this.services = new Services(blueprint.sources, this, blueprint.keysOf);
  }

  static async start(
    blueprint: Blueprint,
    { isFirstRun = false, isParent = false } = {},
  ): Promise<Deployment> {
    const deployment = new Deployment(blueprint, isFirstRun, isParent);
    try {
      await deployment.open();
      return deployment;
    } catch (error) {
      await deployment.drop();
      throw error;
    }
  }

  get serviceLauncher(): string[] | undefined {
    return this.blueprint.enclosures.serviceLauncher;
  }

  get isUsable(): boolean {
    return !this.application.fault && this.services.all.every(({ isUsable }) => isUsable !== false);
  }

  waitFor<T>(cause: string, work: Promise<T>): Promise<T> {
    return this.waits.add(cause, work);
  }

  record(table: string, row: Fields): void {
    this.services.noteSent(table);
    this.tenant?.record(table, row);
  }

  run<T>(job: () => Awaitable<T>): Promise<T> {
    const running = this.tenant?.run(job) ?? Promise.resolve().then(job);
    return this.services.track(this.waitFor('a function of app.outbound', running));
  }

  refused(destination: string): void {
    this.blueprint.logRefusal(destination);
    this.tenant?.refused();
  }

  lose(cause: string): void {
    const fault: Fault = { kind: 'lost', cause };
    // After a crash the episode is still to be scored, which it can't be with a service lost.
    if (this.application?.fault) this.tenant?.onFault(fault);
    else this.application?.stop(fault);
  }

  onOutput(command: string, text: string): void {
    if (this.tenant) this.tenant.onOutput(command, text);
    else this.blueprint.logOutput?.(command, text);
  }

  onFault(fault: Fault): void {
    this.tenant?.onFault(fault);
  }

  /** Ends the application's processes, and lets what they have sent take effect, so that its changes stand still. */
  async halt(): Promise<void> {
    await this.application.kill();
    const draining = this.services.drain({ isCallback: true }).catch(() => undefined);
    await Promise.race([draining, sleep(LAST_QUERIES_MS, undefined, { ref: false })]);
  }

  /** Starts the application again on the data and files that it has left, and at its time. */
  async restart(): Promise<void> {
    const { nowMs, hasClock } = this.application.time;
    this.application = new Application(this, hasClock ? nowMs : undefined);
    await this.application.start();
  }

  /** Makes it ready for another episode. Throws if it can't, and must be replaced. */
  async restore(mayBeReused: boolean): Promise<void> {
    if (this.launch.options.reuse && mayBeReused && this.isUsable && (await this.rewind())) return;
    if (this.blueprint.parent?.isUsable === false) throw new Error('its parent is gone');
    await this.close({ keepsRenewable: true });
    await this.open();
  }

  async drop(): Promise<void> {
    await this.close();
    await this.releaseParent?.();
  }

  private async open(): Promise<void> {
    const { services, blueprint, launch } = this;
    launch.stopping.throwIfAborted();
    const { parent } = blueprint;
    const folder = await (parent?.scratchFolder() ?? scratchFolder(SCRATCH_PREFIX));
    this.folder = folder.path;
    this.removeFolder = folder.remove;
    const enclosing = blueprint.enclosures.open(this.folder, { isParent: this.isParent });
    this.layers = enclosing.then((enclosure) => (this.enclosure = enclosure).layers);
    // The files are a service, so this also waits for the enclosure, and fails with it.
    await services.open();
    this.application = new Application(this, launch.startMs);
    await (parent ? this.application.startAsClone(parent.application) : this.application.start());
    await services.started();
  }

  private async close(options?: { keepsRenewable: boolean }): Promise<void> {
    await this.application?.abandon();
    await Promise.all([this.enclosure?.close(), this.services.close(options)]);
    await this.removeFolder?.();
  }

  /** Tells whether the running application could be put back as it was after its start. */
  private async rewind(): Promise<boolean> {
    const { application, services, launch } = this;
    const late = () => application.stop({ kind: 'lost', cause: 'it could not be put back in time' });
    const timer = setTimeout(late, launch.startTimeoutS * 1000);
    const rewind = async () => {
      if (!(await application.rewind())) return false;
      await services.rewind();
      await application.scheduler.settle();
      return true;
    };
    return application.orFail(rewind()).finally(() => clearTimeout(timer));
  }
}

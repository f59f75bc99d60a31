import { messageOf } from '../../protocol/errors.js';
import { Deployment, type Blueprint } from './deployment.js';
import type { Parent } from './parent.js';
import { Unfit } from './unfit.js';

const HAS_SYSTEM_CALLS = ['x64', 'arm64'].includes(process.arch);

/** Makes the deployments that episodes get: clones of one parent where that is sound, and new starts otherwise. */
export class Deployer {
  /** Unset where each episode starts afresh. */
  private parent?: Promise<Parent | undefined>;

  /** `onUnfit` hears why episodes start afresh from now on, unless the options ask for that. */
  constructor(
    private readonly blueprint: Blueprint,
    private readonly onUnfit: (cause: string) => void,
  ) {}

  /** Finds out whether the application can be cloned, by cloning it. */
  async deployFirst(): Promise<Deployment> {
    const { clone, reuse, unconfined } = this.blueprint.launch.options;
    if (clone === false || reuse) return this.deploy();
    if (unconfined) this.onUnfit('a clone needs the namespaces that app.unconfined does without');
    else if (!HAS_SYSTEM_CALLS) this.onUnfit(`cloning is for x64 and arm64, not ${process.arch}`);
    else this.parent = this.startParent();
    try {
      return await ((await this.parent)?.clone() ?? this.deploy());
    } catch (error) {
      if (!(await this.wasCloning())) throw error;
      await this.close();
      // Where the application itself is at fault, this fails too, and says so in its own words.
      const first = await this.deploy();
      this.onUnfit(`it could not be started as a parent and cloned. ${messageOf(error)}`);
      return first;
    }
  }

  async deploy(): Promise<Deployment> {
    const parent = await this.livingParent();
    if (!parent) return Deployment.start(this.blueprint);
    return parent.clone().catch((error: unknown) => {
      if (parent.isUsable) throw error;
      return this.deploy();
    });
  }

  async close(): Promise<void> {
    const { parent } = this;
    this.parent = undefined;
    await (await parent?.catch(() => undefined))?.retire();
  }

  private async wasCloning(): Promise<boolean> {
    const parent = await this.parent?.catch(() => null);
    return parent !== undefined && !this.blueprint.launch.stopping.aborted;
  }

  /** A parent that has died is started again, once for all who wait. So is one whose start has failed. */
  private async livingParent(): Promise<Parent | undefined> {
    const known = this.parent;
    if (!known) return undefined;
    const parent = await known.catch(() => null);
    if (parent === undefined || parent?.isUsable) return parent;
    this.blueprint.launch.stopping.throwIfAborted();
    if (this.parent === known) this.parent = Promise.resolve(parent?.retire()).then(() => this.startParent());
    return this.parent;
  }

  private async startParent(): Promise<Parent | undefined> {
    const { Parent } = await import('./parent.js');
    return Parent.start(this.blueprint).catch((error: unknown) => {
      if (!(error instanceof Unfit) || this.blueprint.launch.stopping.aborted) throw error;
      this.onUnfit(error.message);
      return undefined;
    });
  }
}

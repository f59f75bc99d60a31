import { chmod, mkdir, readdir, rmdir, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../protocol/errors.js';
import type { ScratchFolder } from '../../world/processes/process-tree.js';
import { Deployment, type Blueprint, type ParentOfClones } from './deployment.js';
import { FrozenApplication } from './runtime/clones/frozen-application.js';
import type { EnclosureSource } from './runtime/enclosure.js';
import type { Peer } from './runtime/peers.js';
import { Unfit } from './unfit.js';

/** One start of the application, frozen, from which episodes get their processes. */
export class Parent implements ParentOfClones {
  private readonly blueprint: Blueprint;
  private folders = 0;
  private holds = 0;
  /** Ends its owner's hold. Its clones run on, and it goes with the last of them. */
  readonly retire = this.hold();

  private constructor(
    readonly deployment: Deployment,
    readonly application: FrozenApplication,
    parts: Pick<Blueprint, 'enclosures' | 'sources'>,
  ) {
    this.blueprint = { ...deployment.blueprint, ...parts, parent: this };
  }

  /** Throws `Unfit` for whatever fails after the application has started. */
  static async start(blueprint: Blueprint): Promise<Parent> {
    const deployment = await Deployment.start(blueprint, { isParent: true });
    const { application, enclosure, services, launch } = deployment;
    const freeze = async () => {
      const frozen = await FrozenApplication.of(application);
      const { pid } = application.peers.main as Peer;
      const enclosures = (await enclosure.forClones?.(pid)) as EnclosureSource;
      return new Parent(deployment, frozen, { enclosures, sources: await services.freeze() });
    };
    const late = () => application.stop({ kind: 'lost', cause: 'it did not come to rest' });
    const timer = setTimeout(late, launch.startTimeoutS * 1000);
    try {
      return await application.orFail(freeze());
    } catch (error) {
      await deployment.drop();
      throw error instanceof Unfit ? error : new Unfit(`it could not be frozen: ${messageOf(error)}`);
    } finally {
      clearTimeout(timer);
    }
  }

  get isUsable(): boolean {
    const { application } = this.deployment;
    const isWhole = !application.fault && this.application.isWhole;
    return isWhole && this.blueprint.enclosures.isUsable !== false;
  }

  clone(): Promise<Deployment> {
    return Deployment.start(this.blueprint).catch((error: unknown) => {
      const cause = this.application.takeFailure();
      throw cause ? new Error(`A clone could not be set up: ${cause}`) : error;
    });
  }

  /** With no watchdog of its own, which would cost each episode several processes. */
  async scratchFolder(): Promise<ScratchFolder> {
    const path = join(this.deployment.folder, String(++this.folders));
    await mkdir(path);
    return { path, remove: () => removeTree(path).catch(() => undefined) };
  }

  hold(): () => Promise<void> {
    this.holds++;
    let isHeld = true;
    return async () => {
      if (!isHeld) return;
      isHeld = false;
      if (--this.holds === 0) await this.drop();
    };
  }

  private async drop(): Promise<void> {
    const ofOriginal = new Set(this.deployment.blueprint.sources);
    for (const source of this.blueprint.sources) if (!ofOriginal.has(source)) await source.close?.();
    await this.deployment.drop();
  }
}

/** An overlay leaves folders that are closed even to their owner, and so may the application. */
async function removeTree(folder: string): Promise<void> {
  await chmod(folder, 0o700);
  const entries = await readdir(folder, { withFileTypes: true });
  await Promise.all(
    entries.map((each) => (each.isDirectory() ? removeTree : unlink)(join(folder, each.name))),
  );
  await rmdir(folder);
}

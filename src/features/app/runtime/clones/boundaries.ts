import { closeSync, openSync } from 'node:fs';
import { entryOf, startHolder, type Holder } from '../../../../world/namespaces/holder.js';
import type { Address } from '../../../../world/namespaces/listen-inside.js';
import type { Program } from '../../../../world/processes/process-tree.js';
import type { Entrance } from '../../syscalls/namespaces.js';
import { asOwnUser, Boundary, ROOT_CAPABILITIES, type BoundaryPlan } from '../boundary/boundary.js';
import type { EnclosureSource } from '../enclosure.js';
import { childrenOf } from '../proc.js';
import { Nursery } from './nursery.js';

/**
 * A parent's processes keep the right to enter other namespaces. They run only the application's start, and each clone
 * gives that right up before it runs on.
 */
export class ParentBoundary extends Boundary {
  /** Where the server is not root: the one user namespace of all its processes, below which the clones' are made. */
  private userNamespace?: number;

  static async open(plan: BoundaryPlan, folder: string): Promise<ParentBoundary> {
    const boundary = new ParentBoundary(plan, await Boundary.hold(plan, folder), folder);
    try {
      if (plan.hasUserNamespace) await boundary.makeUserNamespace();
      return boundary;
    } catch (error) {
      await boundary.close();
      throw error;
    }
  }

  override spawn(program: Program) {
    return this.userNamespace === undefined
      ? this.spawnWith(['--cap-add', 'ALL'], program)
      : this.spawnWith(['--userns', '3', '--cap-add', 'CAP_SYS_ADMIN'], program, this.userNamespace);
  }

  async forClones(pid: number): Promise<EnclosureSource> {
    const { plan } = this;
    const nursery = await Nursery.open(plan.nsenter, this.holder.pid, plan.hasUserNamespace);
    const asParent = [plan.nsenter, `--user=/proc/${pid}/ns/user`, '--preserve-credentials'];
    const through = [...nursery.entry, ...(plan.hasUserNamespace ? asParent : [])];
    return {
      serviceLauncher: nursery.entry,
      get isUsable() {
        return nursery.isOpen;
      },
      open: async (folder) =>
        new CloneBoundary(plan, await Boundary.hold(plan, folder, through), folder, nursery),
    };
  }

  override close(): Promise<void> {
    if (this.userNamespace !== undefined) closeSync(this.userNamespace);
    this.userNamespace = undefined;
    return super.close();
  }

  private async makeUserNamespace(): Promise<void> {
    const { bwrap, nsenter } = this.plan;
    const through = [nsenter, ...entryOf(this.holder.pid, true, [])];
    const maker = await startHolder(bwrap, { args: [...asOwnUser(), '--dev-bind', '/', '/'], through });
    try {
      // The descriptor keeps the namespace.
      this.userNamespace = openSync(`/proc/${maker.pid}/ns/user`, 'r');
    } finally {
      await maker.close();
    }
  }
}

/** The same boundary as a new start gets, made in a parent's nursery. */
class CloneBoundary extends Boundary {
  readonly entrance: Entrance;

  constructor(
    plan: BoundaryPlan,
    holder: Holder,
    folder: string,
    private readonly nursery: Nursery,
  ) {
    super(plan, byHostId(holder), folder);
    const { hasUserNamespace } = plan;
    const capabilities = hasUserNamespace ? [] : Object.values(ROOT_CAPABILITIES);
    this.entrance = { holder: holder.pid, hasUserNamespace, capabilities };
  }

  protected override openPorts(addresses: Address[]) {
    return this.nursery.listen(this.entrance.holder, addresses);
  }
}

/** bubblewrap has given the holder's id in the nursery. On the host it is the child of nsenter's child. */
function byHostId(holder: Holder): Holder {
  const [pid] = childrenOf(holder.childPid).flatMap(childrenOf);
  return Object.assign(Object.create(holder) as Holder, { pid });
}

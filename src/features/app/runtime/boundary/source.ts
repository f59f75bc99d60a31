import { readFileSync } from 'node:fs';
import { locatePrograms } from '../../../../world/namespaces/holder.js';
import { scratchFolder } from '../../../../world/processes/process-tree.js';
import type { AppPlan } from '../../options.js';
import { SCRATCH_PREFIX, type EnclosureSource } from '../enclosure.js';
import { Boundary, refusal } from './boundary.js';
import { planOverlays, writableFolders } from './overlays.js';
import { pathsNeededBy, View } from './view.js';

const CAP_SYS_ADMIN = 21n;

/** Stops the start where this machine can't give an episode a boundary. `preloads` are the files that its processes load. */
export async function boundarySource(options: AppPlan, preloads: string[]): Promise<EnclosureSource> {
  const folders = writableFolders(options);
  const { path: scratch, remove: close } = await scratchFolder(SCRATCH_PREFIX);
  try {
    if (process.platform !== 'linux') throw new Error(`this is ${process.platform}.`);
    const programs = locatePrograms();
    const [, capabilities = '0'] = /^CapEff:\s*(\w+)/m.exec(readFileSync('/proc/self/status', 'utf8')) ?? [];
    const hasUserNamespace =
      process.getuid?.() !== 0 || ((BigInt(`0x${capabilities}`) >> CAP_SYS_ADMIN) & 1n) === 0n;
    const overlays = planOverlays(folders, scratch, hasUserNamespace);
    const view = new View(overlays, hasUserNamespace, [
      ...folders,
      ...preloads,
      programs.bwrap,
      ...pathsNeededBy(options),
    ]);
    const plan = { ...programs, hasUserNamespace, view };
    const open: EnclosureSource['open'] = async (folder, { isParent } = { isParent: false }) =>
      isParent
        ? (await import('../clones/boundaries.js')).ParentBoundary.open(plan, folder)
        : new Boundary(plan, await Boundary.hold(plan, folder), folder);
    return { open, close };
  } catch (error) {
    await close();
    throw refusal(error);
  }
}

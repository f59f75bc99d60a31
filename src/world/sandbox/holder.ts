import { FIRST_FILE, locatePrograms, mappedUsers, startHolder } from '../namespaces/holder.js';
import { Box, NOBODY } from './box.js';
import type { BoxPlan } from './limits.js';
import { BOX, FILES, FOLDERS, program, system, view } from './view.js';

const prepared = new WeakMap<BoxPlan, ReturnType<typeof prepare>>();

/** Starts the process that holds one instance's disk, network and processes. */
export async function openBox(plan: BoxPlan): Promise<{ box: Box; close(): Promise<void> }> {
  if (!prepared.has(plan)) prepared.set(plan, prepare(plan));
  const { bwrap, nsenter, isRoot, args, setUp } = prepared.get(plan) as ReturnType<typeof prepare>;
  const holder = await startHolder(bwrap, { args, setUp, files: Object.values(FILES) });
  const box = new Box({ pid: holder.pid, bwrap, nsenter, isRoot, limits: plan.limits });
  void holder.exited.then(() => (box.isGone = true));
  return {
    box,
    close() {
      box.isGone = true;
      return holder.close();
    },
  };
}

function prepare({ limits, shown }: BoxPlan) {
  const { bwrap, nsenter } = locatePrograms();
  // The kernel holds root to no limit on processes, so its commands run as nobody, where there is such a user.
  const isRoot = process.getuid?.() === 0 && mappedUsers() > NOBODY;
  const setUp = isRoot
    ? [`/bin/chown ${NOBODY}:${NOBODY} ${FOLDERS.map((each) => BOX + each).join(' ')}`]
    : [];
  const args = [
    ...(isRoot ? [] : ['--unshare-user']),
    ...['--unshare-uts', '--hostname', 'sandbox'],
    ...['/usr', '/usr/local', '/etc', '/tmp'].flatMap((folder) => ['--dir', folder]),
    ...system(''),
    // AppArmor grants user namespaces to bubblewrap by its path.
    ...[...program(bwrap), '--proc', '/proc'],
    // A command can mount its own /proc only while a whole one is in view, and bubblewrap covers parts of root's.
    ...(isRoot ? ['--bind', '/proc', '/whole-proc'] : []),
    ...view(limits.diskMb, shown, FIRST_FILE),
  ];
  return { bwrap, nsenter, isRoot, args, setUp };
}

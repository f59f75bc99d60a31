import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, realpathSync } from 'node:fs';
import type { Duplex, Readable } from 'node:stream';
import { json, text } from 'node:stream/consumers';
import { Box, NOBODY } from './box.js';
import type { BoxPlan } from './limits.js';
import { locate } from './programs.js';
import { BOX, FILES, FOLDERS, program, system, view } from './view.js';

const [INFO, FIRST_FILE] = [3, 4];
const prepared = new WeakMap<BoxPlan, ReturnType<typeof prepare>>();

/**
 * Starts the process that holds one instance's disk, network and processes. It waits on its input, so it ends with
 * this thread however that ends, and the kernel then kills all that ran in it.
 */
export async function openBox(plan: BoxPlan): Promise<{ box: Box; close(): Promise<void> }> {
  if (!prepared.has(plan)) prepared.set(plan, prepare(plan));
  const { bwrap, nsenter, isRoot, args } = prepared.get(plan) as ReturnType<typeof prepare>;
  const files = Object.values(FILES);
  const child = spawn(bwrap, args, {
    env: {},
    detached: true,
    stdio: Array<'pipe'>(FIRST_FILE + files.length).fill('pipe'),
  });
  await once(child, 'spawn');
  const pipes = child.stdio as unknown as Duplex[];
  for (const pipe of pipes) pipe.on('error', () => {});
  files.forEach((content, index) => pipes[FIRST_FILE + index]?.end(content).resume());
  const [exited, stderr] = [once(child, 'exit'), text(child.stderr)];
  const info = json(pipes[INFO] as Readable).catch(() => undefined);
  const isReady = await Promise.race([once(child.stdout, 'data'), exited.then(() => false)]);
  if (!isReady) throw new Error((await stderr).trim());
  const pid = ((await info) as { 'child-pid': number })['child-pid'];
  const box = new Box({ pid, bwrap, nsenter, isRoot, limits: plan.limits });
  void exited.then(() => (box.isGone = true));
  return {
    box,
    async close() {
      box.isGone = true;
      child.stdin.destroy();
      await exited;
    },
  };
}

function prepare({ limits, shown }: BoxPlan) {
  const [bwrap, nsenter] = ['bwrap', 'nsenter'].map((name) => {
    const path = locate(name);
    if (!path) throw new Error(`${name} is not on the PATH.`);
    return name === 'bwrap' ? realpathSync(path) : path;
  }) as [string, string];
  // The kernel holds root to no limit on processes, so its commands run as nobody, where there is such a user.
  const isRoot = process.getuid?.() === 0 && mappedUsers() > NOBODY;
  const handOver = isRoot
    ? `/bin/chown ${NOBODY}:${NOBODY} ${FOLDERS.map((each) => BOX + each).join(' ')} && `
    : '';
  const args = [
    ...(isRoot ? [] : ['--unshare-user']),
    ...[
      '--unshare-pid',
      '--unshare-net',
      '--unshare-ipc',
      '--unshare-uts',
      '--hostname',
      'sandbox',
      '--as-pid-1',
    ],
    ...[
      '--info-fd',
      `${INFO}`,
      '--dir',
      '/usr',
      '--dir',
      '/usr/local',
      '--dir',
      '/etc',
      '--dir',
      '/tmp',
      ...system(''),
    ],
    // AppArmor grants user namespaces to bubblewrap by its path.
    ...[...program(bwrap), '--proc', '/proc'],
    // A command can mount its own /proc only while a whole one is in view, and bubblewrap covers parts of root's.
    ...(isRoot ? ['--bind', '/proc', '/whole-proc'] : []),
    ...view(limits.diskMb, shown, FIRST_FILE),
    // With SIGCHLD ignored, the orphans that come to it leave no zombies.
    ...[
      '--chdir',
      '/',
      '/bin/sh',
      '-c',
      `${handOver}echo && exec /usr/bin/env --ignore-signal=CHLD /bin/cat`,
    ],
  ];
  return { bwrap, nsenter, isRoot, args };
}

function mappedUsers(): number {
  const ranges = readFileSync('/proc/self/uid_map', 'utf8').match(/\d+$/gm) ?? [];
  return ranges.reduce((sum, count) => sum + Number(count), 0);
}

// Moving a clone into the namespaces of its episode, and taking away the rights that this needs.
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { call, libc } from './libc.js';

const CLONE_NEWUSER = 0x1000_0000;
const PR_CAPBSET_DROP = 24;
const PR_CAP_AMBIENT = 47;
const PR_CAP_AMBIENT_RAISE = 2;
const CAPABILITY_VERSION = 0x2008_0522;

/** The boundary that a clone is to enter. */
export interface Entrance {
  /** The process that holds its namespaces, by its id in the parent's `/proc`. */
  holder: number;
  hasUserNamespace: boolean;
  /** The numbers of those that the application keeps. */
  capabilities: number[];
}

/** Joins the namespaces of these kinds that the process `pid` is in. */
export function join(pid: number, kinds: string[]): void {
  // All are opened first, since another mount namespace has another `/proc`.
  const fds = kinds.map((kind) => openSync(`/proc/${pid}/ns/${kind}`, 'r'));
  try {
    for (const fd of fds) call('setns', fd, 0);
  } finally {
    for (const fd of fds) closeSync(fd);
  }
}

/** Makes the next child start in the boundary's process namespace, with the id that this process has in its own. */
export function aimNextChildAt({ holder }: Entrance): void {
  join(holder, ['pid']);
  // Only a process inside can set this. On a kernel without it, the clone just has another id.
  libc.system(`exec 2>/dev/null; echo ${process.pid - 1} >/proc/sys/kernel/ns_last_pid`);
}

/** In a child, which has one thread as the kernel demands. It ends with the rights of a process started afresh there. */
export function enter({ holder, hasUserNamespace, capabilities }: Entrance): void {
  const cwd = process.cwd();
  const uid = process.getuid?.();
  const gid = process.getgid?.();
  join(holder, [...(hasUserNamespace ? ['user'] : []), 'net', 'ipc', 'mnt']);
  process.chdir(cwd);
  if (hasUserNamespace) {
    // The holder's user is 0 there. From a namespace below, the application can't undo the holder's mounts.
    call('unshare', CLONE_NEWUSER);
    writeFileSync('/proc/self/uid_map', `${uid} 0 1`);
    writeFileSync('/proc/self/gid_map', `${gid} 0 1`);
  }
  keepOnly(capabilities);
}

function keepOnly(capabilities: number[]): void {
  const last = Number(readFileSync('/proc/sys/kernel/cap_last_cap', 'latin1'));
  for (let each = 0; each <= last; each++)
    if (!capabilities.includes(each)) call('prctl', PR_CAPBSET_DROP, each, null, 0, 0);
  const mask = capabilities.reduce((bits, each) => bits | (1 << each), 0);
  // The effective, permitted and inheritable sets, for the first 32 capabilities and then for the rest.
  call('capset', new Uint32Array([CAPABILITY_VERSION, 0]), new Uint32Array([mask, mask, mask, 0, 0, 0]));
  for (const each of capabilities) call('prctl', PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, each, 0, 0);
}

// What a parent holds open, all of which its clones must get their own of.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import {
  describeBound,
  isConnected,
  type BoundSocket,
  type Open,
  type OpenFile,
} from '../syscalls/descriptors.js';
import { Unfit } from '../unfit.js';

const LAST_STDIO = 2;
/** libuv makes its watches again after a fork. */
const WATCHER = 'anon_inode:inotify';

export interface Inventory {
  files: OpenFile[];
  bound: BoundSocket[];
  connections: Open[];
}

/** What each descriptor leads to, such as a path or `socket:[12]`. */
export function openDescriptors(): Map<number, string> {
  const links = new Map<number, string>();
  for (const name of readdirSync('/proc/self/fd')) {
    try {
      links.set(Number(name), readlinkSync(`/proc/self/fd/${name}`));
    } catch {
      // The one by which the folder was read.
    }
  }
  return links;
}

/** Throws `Unfit` for what a clone would have to share. `nodesOwn` are the descriptors from before the application's code. */
export function takeInventory(nodesOwn: Map<number, string>): Inventory {
  refuseSharedMemory();
  const inventory: Inventory = { files: [], bound: [], connections: [] };
  const seen = new Map<string, Open>();
  for (const [fd, link] of [...openDescriptors()].sort(([a], [b]) => a - b)) {
    if (link === WATCHER || (fd > LAST_STDIO && nodesOwn.get(fd) === link)) continue;
    const info = readFileSync(`/proc/self/fdinfo/${fd}`, 'latin1');
    const field = (name: string) => new RegExp(`^${name}:\\s*(.*)`, 'm').exec(info)?.[1];
    const isSocket = link.startsWith('socket:');
    // Two numbers for one socket, or for one file as `>log 2>&1` gives them.
    const twin = isSocket || fd <= LAST_STDIO ? seen.get(link) : undefined;
    if (twin) {
      twin.fds.push(fd);
      continue;
    }
    const open = { fds: [fd], flags: parseInt(field('flags') ?? '0', 8) };
    seen.set(link, open);
    if (isSocket && isConnected(fd)) inventory.connections.push(open);
    else if (isSocket) inventory.bound.push(describeBound(open));
    else if (field('lock')) throw new Unfit(`holds a lock on ${link}`);
    else inventory.files.push({ ...open, path: pathOf(link), position: Number(field('pos')) });
  }
  return inventory;
}

function pathOf(link: string): string {
  if (!link.startsWith('/')) throw new Unfit(`holds ${link.replace(/:\[\d+\]$/, '')} open, which is no file`);
  if (link.endsWith(' (deleted)')) throw new Unfit(`holds a file open that has no path any more: ${link}`);
  return link;
}

/** Writes to such memory would reach every episode. The rings of io_uring are libuv's, which makes them again. */
function refuseSharedMemory(): void {
  const shared = readFileSync('/proc/self/maps', 'utf8').matchAll(/^\S+ ...s(?: \S+){3} *(.*)$/gm);
  for (const [line, name = ''] of shared) {
    // The C library maps its tables of encodings in this way.
    const isSystems = !/^\S+ .w/.test(line) && /^\/(usr|lib)\b/.test(name);
    if (!isSystems && !name.includes('io_uring')) throw new Unfit(`has mapped ${name} as shared memory`);
  }
}

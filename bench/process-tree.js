// What a process and all its descendants use, from /proc.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** A process may end while it is read. */
function read(path) {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    return '';
  }
}

export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

export function treeOf(root) {
  const children = new Map();
  for (const pid of readdirSync('/proc').map(Number).filter(Boolean)) {
    const parent = Number(read(`${pid}/stat`).split(') ')[1]?.split(' ')[1]);
    children.set(parent, [...(children.get(parent) ?? []), pid]);
  }
  const below = (pid) => [pid, ...(children.get(pid) ?? []).flatMap(below)];
  return below(root);
}

export const commandOf = (pid) => read(`${pid}/cmdline`);

/** With that of the children that it has waited for. */
export const cpuS = (pid) =>
  sum((read(`${pid}/stat`).split(') ')[1] ?? '').split(' ').slice(11, 15).map(Number)) / 100;
export const treeCpuS = (root) => sum(treeOf(root).map(cpuS));

/** Its share of each page, so that the sum over processes counts a shared page once. */
export const pssMb = (pid) => Number(/^Pss:\s*(\d+)/m.exec(read(`${pid}/smaps_rollup`))?.[1] ?? 0) * 1.024e-3;
export const treePssMb = (root) => sum(treeOf(root).map(pssMb));

/** Waits until no process has started or ended for a while, and they use little CPU. */
export async function untilAtRest(root, quietMs = 700) {
  for (let before = {}; ; await sleep(quietMs)) {
    const tree = treeOf(root);
    const now = { pids: String(tree), cpuS: sum(tree.map(cpuS)) };
    if (now.pids === before.pids && now.cpuS - before.cpuS < 0.05 + tree.length * 3e-4) return;
    before = now;
  }
}

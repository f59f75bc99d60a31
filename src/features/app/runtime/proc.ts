// What Linux's /proc says of a process. One that has ended, like a system with no /proc, gives nothing.
import { readdirSync, readFileSync } from 'node:fs';

function read(path: string): string {
  try {
    return readFileSync(path, 'latin1');
  } catch {
    return '';
  }
}

/** The ids in a folder of /proc: its processes, or a process's threads. */
export function idsIn(folder: string): number[] {
  try {
    return readdirSync(folder).map(Number).filter(Number.isInteger);
  } catch {
    return [];
  }
}

export function childrenOf(pid: number): number[] {
  const lists = idsIn(`/proc/${pid}/task`).map((thread) => read(`/proc/${pid}/task/${thread}/children`));
  return (lists.join(' ').match(/\d+/g) ?? []).map(Number);
}

/** `folder` is that of a process or of a thread. */
export function statusOf(folder: string): { state: string; parent: number } | undefined {
  // The name before these may itself hold brackets.
  const [, state, parent] = /^.*\) (\S) (\d+)/s.exec(read(`${folder}/stat`)) ?? [];
  return state ? { state, parent: Number(parent) } : undefined;
}

/** Whether a thread of the process, other than `except`, runs, waits for a core, or waits for the disk. */
export function isRunning(proc: string, pid: number, except?: number): boolean {
  return idsIn(`${proc}/${pid}/task`).some(
    (thread) => thread !== except && /[RD]/.test(statusOf(`${proc}/${pid}/task/${thread}`)?.state ?? ''),
  );
}

/** The name of a process's program. */
export function nameOf(folder: string): string {
  return read(`${folder}/comm`).trim();
}

/** Whether a process's first thread sleeps on a lock or a condition of its own. */
export function waitsForThread(folder: string): boolean {
  return read(`${folder}/wchan`).includes('futex');
}

/** The memory that a process has not mapped from files. */
export function anonymousBytesOf(folder: string): number {
  return Number(/^RssAnon:\s*(\d+)/m.exec(read(`${folder}/status`))?.[1] ?? 0) * 1024;
}

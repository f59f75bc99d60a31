import { readdirSync, readFileSync } from 'node:fs';

/** A process that has ended but was not yet waited for counts as gone. */
export function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** The ids of the processes, anywhere on the machine, whose command line has `text`. */
export function processesWith(text) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(text);
    } catch {
      return false;
    }
  });
}

/** The text of a file of a process in `/proc`, or '' if that process has gone. */
export function procFile(pid, name) {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8');
  } catch {
    return '';
  }
}

/** A field of a process's status, as a list of its words. */
export const statusOf = (pid, field) =>
  new RegExp(`^${field}:\\s*(.*)`, 'm').exec(procFile(pid, 'status'))?.[1].split(/\s+/) ?? [];

/** The Node process with this text in its command line, or its clone if it has one. Ids wrap around, so they tell no age. */
export const innermostNodeWith = (text) =>
  processesWith(text)
    .filter((pid) => procFile(pid, 'cmdline').split('\0')[0].endsWith('node'))
    .map(Number)
    .sort((a, b) => statusOf(b, 'NSpid').length - statusOf(a, 'NSpid').length)[0];

/** With zombies, and with those in namespaces below. */
export const descendantsOf = (pid) =>
  (procFile(pid, `task/${pid}/children`).match(/\d+/g) ?? [])
    .map(Number)
    .flatMap((child) => [child, ...descendantsOf(child)]);

/**
 * The Node processes of a server's application that run `script`. The process namespace of a parent or of a new start is
 * one below the server's, and that of a clone is two below.
 */
export function applicationsOf(server, script) {
  const depthOf = (pid) => statusOf(pid, 'NSpid').length - statusOf(server, 'NSpid').length;
  const all = descendantsOf(server).filter((pid) => {
    const words = procFile(pid, 'cmdline').split('\0').slice(0, -1);
    return words[0]?.endsWith('node') && words.at(-1).endsWith(script);
  });
  return {
    parents: all.filter((pid) => depthOf(pid) === 1),
    clones: all.filter((pid) => depthOf(pid) === 2),
  };
}

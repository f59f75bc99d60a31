import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, realpathSync } from 'node:fs';
import type { Duplex, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { locate } from '../sandbox/programs.js';

const INFO = 3;
/** The descriptor from which bubblewrap can read the first of a holder's `files`. */
export const FIRST_FILE = 4;

export interface Programs {
  bwrap: string;
  nsenter: string;
}

export interface Holder {
  pid: number;
  /** The id of the process that we started. */
  childPid: number;
  exited: Promise<unknown>;
  readonly hasExited: boolean;
  close(): Promise<void>;
}

export interface HolderPlan {
  /** bubblewrap's options. */
  args: string[];
  /** Shell commands that run in the new namespaces first. The start fails if one does. */
  setUp?: string[];
  files?: string[];
  /** A command that runs bubblewrap elsewhere. The holder's `pid` is then its id in that place. */
  through?: string[];
}

export function locatePrograms(): Programs {
  const pathOf = (name: string) => {
    const path = locate(name);
    if (!path) throw new Error(`${name} is not on the PATH.`);
    return path;
  };
  // AppArmor grants user namespaces to bubblewrap by its real path.
  return { bwrap: realpathSync(pathOf('bwrap')), nsenter: pathOf('nsenter') };
}

/** How many user ids this process's user namespace has. */
export function mappedUsers(): number {
  const ranges = readFileSync('/proc/self/uid_map', 'utf8').match(/\d+$/gm) ?? [];
  return ranges.reduce((sum, count) => sum + Number(count), 0);
}

/**
 * Starts the first process of new mount, process, network and IPC namespaces. It waits on its input, so it ends with
 * this thread however that ends, and the kernel then kills all that ran there and drops their mounts.
 */
export async function startHolder(
  bwrap: string,
  { args, setUp = [], files = [], through = [] }: HolderPlan,
): Promise<Holder> {
  const namespaces = ['--unshare-pid', '--unshare-net', '--unshare-ipc', '--as-pid-1'];
  // With SIGCHLD ignored, the orphans that come to it leave no zombies.
  const script = [...setUp, 'echo', 'exec /usr/bin/env --ignore-signal=CHLD /bin/cat'].join('\n');
  const [command, ...before] = [...through, bwrap];
  const child = spawn(
    command,
    [...before, ...namespaces, '--info-fd', `${INFO}`, ...args, '--chdir', '/', '/bin/sh', '-ec', script],
    { env: {}, detached: true, stdio: Array<'pipe'>(FIRST_FILE + files.length).fill('pipe') },
  );
  await once(child, 'spawn');
  const pipes = child.stdio as unknown as Duplex[];
  for (const pipe of pipes) pipe.on('error', () => {});
  files.forEach((content, index) => pipes[FIRST_FILE + index]?.end(content).resume());
  const exited = once(child, 'exit');
  const stderr = text(child.stderr);
  const pid = readPid(pipes[INFO] as Readable);
  const isReady = await Promise.race([once(child.stdout, 'data'), exited.then(() => false)]);
  if (!isReady) throw new Error((await stderr).trim());
  return {
    pid: await pid,
    childPid: child.pid as number,
    exited,
    get hasExited() {
      return child.exitCode !== null || child.signalCode !== null;
    },
    async close() {
      child.stdin.destroy();
      await exited;
    },
  };
}

/** It doesn't wait for the end of bubblewrap's JSON, since a command before bubblewrap may hold the pipe open. */
function readPid(info: Readable): Promise<number> {
  return new Promise((resolve) => {
    let json = '';
    info.on('data', (chunk: Buffer) => {
      json += chunk.toString();
      const [, pid] = /"child-pid": (\d+)\D/.exec(json) ?? [];
      if (!pid) return;
      resolve(Number(pid));
      // Only now has bubblewrap nothing more to write.
      if (json.includes('}')) info.destroy();
    });
  });
}

/** The arguments by which nsenter enters these of a holder's namespaces. */
export function entryOf(pid: number, hasUserNamespace: boolean, namespaces: string[]): string[] {
  return [
    '--target',
    `${pid}`,
    ...(hasUserNamespace ? ['--user', '--preserve-credentials'] : []),
    ...namespaces,
  ];
}

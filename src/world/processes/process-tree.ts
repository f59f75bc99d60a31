import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const GRACE_MS = 500;
const MARK = 'PROCESS_TREE_ID';

// Its input closes when we say so, and also when this process or thread dies in any way.
// A descendant that has left the group still has the variable that marks it.
const WATCHDOG = `read _
[ -z "$1" ] || kill -s KILL -- "-$1"
[ -z "$2" ] || for _ in 1 2 3 4 5 6 7 8; do
  marked=$(grep -lsxz "${MARK}=$2" /proc/[0-9]*/environ | cut -d/ -f3)
  [ -n "$marked" ] || break
  kill -s KILL $marked
done
[ -z "$3" ] || { chmod -R u+rwX "$3"; rm -rf "$3"; }`;

function startWatchdog(pid: string, id: string, folder: string) {
  return spawn('/bin/sh', ['-c', WATCHDOG, 'watchdog', pid, id, folder], {
    env: {},
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
}

/** Gives the function that removes `folder`. If this process or thread dies first, the folder goes all the same. */
export function removerOf(folder: string): () => Promise<unknown> {
  const watchdog = startWatchdog('', '', folder);
  const gone = once(watchdog, 'exit');
  gone.catch(() => undefined);
  return () => {
    watchdog.stdin?.destroy();
    return gone;
  };
}

export interface ScratchFolder {
  path: string;
  remove: () => Promise<unknown>;
}

/** Makes a folder that only our user can open. Its remover comes first, so that a death at no point leaves it behind. */
export async function scratchFolder(prefix: string): Promise<ScratchFolder> {
  const path = join(tmpdir(), prefix + randomUUID().slice(-12));
  const remove = removerOf(path);
  await mkdir(path, 0o700).catch(async (error: unknown) => {
    await remove();
    throw error;
  });
  return { path, remove };
}

export interface Program {
  command: string;
  args?: string[];
  /** All of its variables. */
  env: Record<string, string>;
  cwd?: string;
}

/** Starts a program somewhere else than on the host. `stopped` hears why, where it is killed for passing a limit. */
export interface Launcher {
  spawn(program: Program, stopped: (cause: string) => void): ChildProcessWithoutNullStreams;
}

/** A child on stdio with all that it starts. None of them outlives the child, or us. */
export class ProcessTree {
  readonly child: ChildProcessWithoutNullStreams;
  /** Rejects where the program could not be run. */
  readonly started: Promise<unknown>;
  /** The end of what the child wrote to standard error. */
  stderr = '';
  private readonly gone: Promise<unknown>;
  private readonly watchdog;

  /** `folder` is removed with the processes. */
  constructor(program: Program, { folder = '', box }: { folder?: string; box?: Launcher } = {}) {
    const id = randomUUID();
    const { command, args = [], env, cwd } = program;
    const child = (this.child = box
      ? box.spawn(program, (cause) => (this.stderr += `\nThe sandbox stopped it: ${cause}.`))
      : spawn(command, args, { cwd, env: { ...env, [MARK]: id }, detached: true }));
    this.started = once(child, 'spawn');
    this.watchdog = startWatchdog(String(child.pid ?? ''), id, folder);
    this.watchdog.on('error', () => child.kill('SIGKILL'));
    this.gone = Promise.allSettled([once(child, 'exit'), once(this.watchdog, 'exit')]);
    child.on('exit', () => this.kill()).on('error', () => this.kill());
    // A write to a child that has died shows as its close.
    child.stdin?.on('error', () => {});
    child.stderr
      ?.setEncoding('utf8')
      .on('data', (text: string) => (this.stderr = (this.stderr + text).slice(-2000)));
  }

  kill(): void {
    this.watchdog.stdin?.destroy();
  }

  /** Closes the child's input, and gives it a moment to end by itself. */
  async close(): Promise<void> {
    this.child.stdin?.end();
    const timer = setTimeout(() => this.kill(), GRACE_MS);
    await this.gone;
    clearTimeout(timer);
    // A descendant that hid from the watchdog may hold their other ends.
    this.child.stdout?.destroy();
    this.child.stderr?.destroy();
  }
}

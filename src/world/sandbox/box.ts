import { promisify } from 'node:util';
import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { lstatSync } from 'node:fs';
import { constants } from 'node:os';
import type { Duplex, Readable } from 'node:stream';
import { ToolError } from '../../authoring/tool-error.js';
import { entryOf } from '../namespaces/holder.js';
import type { Program } from '../processes/process-tree.js';
import type { Limits } from './limits.js';
import type { ExecOptions, ExecResult } from './sandbox.js';
import { seccompFilter } from './seccomp.js';
import { BOX, DISK, WORK } from './view.js';
import { Watch } from './watch.js';

export const NOBODY = 65_534;
const FILTER = 3;
/** Linux's own, for one argument. */
const MAX_ARGUMENT_BYTES = 128 * 1024 - 1;
const VARIABLES = {
  PATH: '/usr/local/bin:/usr/bin:/bin',
  HOME: `${DISK}/home`,
  LANG: 'C.UTF-8',
  // So that a stopped command has shown its output, and a replay gives the same.
  PYTHONUNBUFFERED: '1',
  PYTHONHASHSEED: '0',
  // Numeric libraries would start a thread for each of the host's cores.
  OMP_NUM_THREADS: '1',
};

/** An earlier command may have removed the working folder, or taken away the right to enter it. */
const REOPEN = ['/bin/sh', '-c', 'mkdir -p "$0"; chmod u+rwx "$0"; cd "$0"; exec "$@"', WORK];

let filter: Buffer | undefined;

/** All that any thread needs to run commands in one instance's sandbox. */
export interface BoxAddress {
  /** The holder's. */
  pid: number;
  bwrap: string;
  nsenter: string;
  isRoot: boolean;
  limits: Limits;
}

/** Runs commands in one holder. Each has its own user and process namespaces, so what it starts ends with it. */
export class Box {
  isGone = false;
  private readonly watch: Watch;

  constructor(readonly address: BoxAddress) {
    this.watch = new Watch(address);
  }

  /** The arguments by which nsenter enters these of the holder's namespaces. */
  entry(...namespaces: string[]): string[] {
    const { pid, isRoot } = this.address;
    if (this.isGone) throw new ToolError('The sandbox has ended.', { type: 'transport_error' });
    return entryOf(pid, !isRoot, namespaces);
  }

  /** A path of the sandbox, as the host reaches it. A link in it leads to the host's files. */
  hostPath(path: string): string {
    return `/proc/${this.address.pid}/root${BOX}${path}`;
  }

  /** Lets commands change what the host has put in the working folder. */
  async handOver(): Promise<void> {
    if (this.address.isRoot)
      await promisify(execFile)('chown', ['-hR', `${NOBODY}:${NOBODY}`, this.hostPath(WORK)]);
  }

  /** `stopped` hears why, where it passes a limit. A runtime that `lasts` reserves far more memory than it uses. */
  spawn({ command, args = [], env, cwd = WORK }: Program, stopped: (cause: string) => void, lasts = true) {
    const { bwrap, nsenter, isRoot, limits } = this.address;
    const isLockedOut = cwd === WORK && !this.hasWorkingFolder();
    const child = spawn(
      nsenter,
      [
        ...this.entry('--mount', '--pid', '--net', '--ipc', '--uts'),
        ...(isRoot ? [`--setuid=${NOBODY}`, `--setgid=${NOBODY}`] : []),
        ...[bwrap, '--unshare-user', '--unshare-pid', '--uid', '1000', '--gid', '1000', '--cap-drop', 'ALL'],
        ...[
          '--die-with-parent',
          '--seccomp',
          `${FILTER}`,
          '--dev-bind',
          BOX,
          '/',
          '--proc',
          '/proc',
          '--chdir',
          isLockedOut ? '/' : cwd,
        ],
        ...[
          '/usr/bin/prlimit',
          `--nproc=${limits.processes + 1}`,
          '--core=0',
          '--nofile=1024',
          '--msgqueue=0',
        ],
        ...(lasts ? [] : [`--data=${limits.memoryMb * 2 ** 20}`]),
        ...['--', ...(isLockedOut ? REOPEN : []), command, ...args],
      ],
      { env: { ...VARIABLES, ...env }, detached: true, stdio: ['pipe', 'pipe', 'pipe', 'pipe'] },
    );
    (child.stdio?.[FILTER] as Duplex | undefined)
      ?.on('error', () => {})
      .end((filter ??= seccompFilter()))
      .resume();
    const forget = this.watch.add(lasts, (cause) => {
      stopped(cause);
      killGroup(child);
    });
    return child.on('exit', forget).on('error', forget);
  }

  async run(argv: readonly string[], options: ExecOptions & { outputBytes?: number }): Promise<ExecResult> {
    const { limits } = this.address;
    const { stdin, signal, timeoutS = limits.timeoutS, outputBytes = limits.outputBytes } = options;
    if (argv.some((each) => each.includes('\0') || Buffer.byteLength(each) > MAX_ARGUMENT_BYTES))
      throw new ToolError(
        `An argument or path can have no NUL character, and at most ${MAX_ARGUMENT_BYTES} bytes.`,
      );
    const [command = '', ...args] = argv;
    let cause: string | undefined;
    let timedOut = false;
    const stop = (why?: string) => {
      cause ??= why;
      killGroup(child);
    };
    const child = this.spawn({ command, args, env: {} }, stop, false);
    if (child.pid === undefined) await once(child, 'spawn');
    const cancel = () => stop('it was cancelled');
    const timer = setTimeout(() => {
      timedOut = true;
      stop();
    }, timeoutS * 1000);
    signal?.addEventListener('abort', cancel);
    if (signal?.aborted) cancel();
    child.stdin.on('error', () => {}).end(stdin);
    const tooLong = () => stop(`its output passed the limit of ${outputBytes} bytes`);
    const [stdout, stderr] = [child.stdout, child.stderr].map((stream) =>
      collect(stream, outputBytes, tooLong),
    );
    child.on('exit', () => {
      clearTimeout(timer);
      // A command may have handed its output to another that still runs.
      const grace = setTimeout(
        () => setImmediate(() => child.stdio.forEach((each) => each?.destroy())),
        1000,
      );
      child.on('close', () => clearTimeout(grace));
    });
    const [code, ended] = (await once(child, 'close')) as [number | null, NodeJS.Signals];
    signal?.removeEventListener('abort', cancel);
    const out = stdout?.() ?? '';
    const errors = stderr?.() ?? '';
    return {
      stdout: out,
      stderr: cause
        ? `${errors}${/[^\n]$/.test(errors.slice(-1)) ? '\n' : ''}[Stopped: ${cause}.]\n`
        : errors,
      exitCode: cause || timedOut ? 137 : (code ?? 128 + constants.signals[ended]),
      timedOut,
    };
  }

  private hasWorkingFolder(): boolean {
    try {
      return (lstatSync(this.hostPath(WORK)).mode & 0o100) !== 0;
    } catch {
      return false;
    }
  }
}

/** The group has the first process of the command's namespace, with which the kernel kills the rest. */
function killGroup({ pid, exitCode, signalCode }: ChildProcess): void {
  if (pid === undefined || exitCode !== null || signalCode !== null) return;
  try {
    process.kill(-pid, 'SIGKILL');
  } catch {
    // It has just ended.
  }
}

function collect(stream: Readable, limit: number, tooLong: () => void): () => string {
  const chunks: Buffer[] = [];
  let size = 0;
  stream.on('data', (chunk: Buffer) => {
    if (size < limit) chunks.push(chunk);
    if ((size += chunk.length) > limit) tooLong();
  });
  return () => Buffer.concat(chunks, Math.min(size, limit)).toString();
}

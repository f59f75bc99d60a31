// Forking a Node process, which Node itself doesn't support. Only the forking thread lives on in the child.
import { readFileSync, readSync } from 'node:fs';
import { addressOf, call, libc } from './libc.js';

const F_SETFD = 2;
const MADV_DONTFORK = 10;
const MADV_DOFORK = 11;
const PR_SET_SECCOMP = 22;
const SECCOMP_MODE_FILTER = 2;
const POLLIN = 1;
const WNOHANG = 1;
const MADVISE: Record<string, number> = { x64: 28, arm64: 233 };

/** How a process has ended. */
export interface ExitStatus {
  code: number | null;
  signal: number | null;
}

/** Runs Node anew in this process, with `flags` before its own. */
export function restartWith(flags: string[]): void {
  const [name, ...args] = readFileSync('/proc/self/cmdline', 'utf8').split('\0').slice(0, -1);
  // Node has marked these to be closed by an exec.
  for (const fd of [0, 1, 2]) libc.fcntl(fd, F_SETFD, 0);
  call('execv', process.execPath, [name, ...flags, ...args, null]);
}

/**
 * V8 asks that no child inherit its heap. This undoes that for all present memory, and has the kernel ignore the advice
 * from now on. Undoing it before each fork would miss a page that V8 maps in between.
 */
export function makeMemoryInheritable(): void {
  const LOAD = 0x20;
  const IF_EQUAL = 0x15;
  const RETURN = 0x06;
  const NUMBER = 0;
  const THIRD_ARGUMENT = 32;
  const SUCCEED_UNRUN = 0x0005_0000;
  const ALLOW = 0x7fff_0000;
  const instructions = [
    [LOAD, 0, NUMBER],
    [IF_EQUAL, 3, MADVISE[process.arch]],
    [LOAD, 0, THIRD_ARGUMENT],
    [IF_EQUAL, 1, MADV_DONTFORK],
    [RETURN, 0, SUCCEED_UNRUN],
    [RETURN, 0, ALLOW],
  ];
  const words = instructions.flatMap(([code = 0, skipped = 0, value = 0]) => [code | (skipped << 24), value]);
  const filter = Buffer.allocUnsafeSlow(words.length * 4).fill(
    new Uint8Array(Uint32Array.from(words).buffer),
  );
  const program = new BigUint64Array([BigInt(instructions.length), addressOf(filter)]);
  call('prctl', PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0);
  // It fails only for the kernel's own pages, which a child gets anyway.
  for (const [, from, to] of readFileSync('/proc/self/maps', 'latin1').matchAll(/^(\w+)-(\w+)/gm))
    libc.madvise(BigInt(`0x${from}`), BigInt(`0x${to}`) - BigInt(`0x${from}`), MADV_DOFORK);
}

/** Gives 0 in the child, and the child's id in the parent. */
export function fork(): number {
  return call('fork');
}

/** In a child, once its descriptors are its own: parts it from the parent's event loop, process group and entropy. */
export function becomeIndependent(): void {
  call('setsid');
  if (libc.uv_loop_fork(libc.uv_default_loop()) !== 0) throw new Error('uv_loop_fork failed');
  // OpenSSL notices a fork only by a new process id, and a clone has its parent's.
  libc.RAND_poll();
  Object.defineProperty(process, 'pid', { value: libc.getpid() });
}

/** Gives null while the child runs. */
export function reap(pid: number): ExitStatus | null {
  const status = new Int32Array(1);
  if (call('waitpid', pid, status, WNOHANG) === 0) return null;
  const [word = 0] = status;
  const signal = word & 0x7f;
  return signal === 0 ? { code: (word >> 8) & 0xff, signal: null } : { code: null, signal };
}

/** Runs none of Node's ending, and none of the application's. */
export function exitAtOnce(code: number): never {
  return libc._exit(code) as never;
}

/** Reads from a socket of the event loop's, with no turn of that loop. Gives 0 at its end. */
export function readBlocking(fd: number, into: Buffer): number {
  // A signal may end the wait early.
  while (libc.poll(new Int32Array([fd, POLLIN]), 1, -1) < 0);
  return readSync(fd, into);
}

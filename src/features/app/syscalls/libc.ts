// This folder holds every call from JavaScript into the C library and into Node's own binary. All are for Linux on x64 or arm64,
// where the constants and layouts used here are the same.
import { createRequire } from 'node:module';
import { getSystemErrorName } from 'node:util';
import type Koffi from 'koffi';

const PROTOTYPES = {
  _exit: 'void _exit(int)',
  bind: 'int bind(int, void *, int)',
  capset: 'int capset(void *, void *)',
  connect: 'int connect(int, void *, int)',
  dlsym: 'uintptr_t dlsym(void *, const char *)',
  dup3: 'int dup3(int, int, int)',
  execv: 'int execv(const char *, const char **)',
  fcntl: 'int fcntl(int, int, long)',
  fork: 'int fork()',
  getpeername: 'int getpeername(int, void *, void *)',
  getpid: 'int getpid()',
  getsockname: 'int getsockname(int, void *, void *)',
  getsockopt: 'int getsockopt(int, int, int, void *, void *)',
  listen: 'int listen(int, int)',
  lseek: 'long lseek(int, long, int)',
  madvise: 'int madvise(uintptr_t, size_t, int)',
  memcpy: 'void memcpy(uintptr_t, uintptr_t, size_t)',
  poll: 'int poll(void *, unsigned long, int)',
  prctl: 'int prctl(int, unsigned long, void *, unsigned long, unsigned long)',
  recv: 'long recv(int, void *, size_t, int)',
  setns: 'int setns(int, int)',
  setsid: 'int setsid()',
  socket: 'int socket(int, int, int)',
  system: 'int system(const char *)',
  unshare: 'int unshare(int)',
  waitpid: 'int waitpid(int, void *, int)',
  RAND_poll: 'int RAND_poll()',
  uv_default_loop: 'void *uv_default_loop()',
  uv_loop_fork: 'int uv_loop_fork(void *)',
};

type TypeSpec = string | ReturnType<typeof Koffi.struct>;
type Name = keyof typeof PROTOTYPES;
type Functions = Record<Name, (...args: unknown[]) => number>;

let koffi: typeof Koffi;
let own: ReturnType<typeof Koffi.load>;
/** The functions as they are. Each gives -1 where it fails. */
export let libc: Functions;

/** `path` is that of the package koffi, which a process of the application can't find by name. */
export function loadLibc(path: string): void {
  koffi ??= createRequire(path)(path) as typeof Koffi;
  // With no file, the symbols are those of Node's own process.
  own ??= koffi.load(null);
  libc ??= Object.fromEntries(
    Object.entries(PROTOTYPES).map(([name, prototype]) => [name, own.func(prototype)]),
  ) as unknown as Functions;
}

/** Calls a function, and throws where it fails. */
export function call(name: Name, ...args: unknown[]): number {
  const result = libc[name](...args);
  if (result < 0) throw new Error(`${name} failed with ${getSystemErrorName(-koffi.errno())}`);
  return result;
}

/** For a function of C++, whose name a prototype can't hold. */
export function functionNamed(name: string, result: TypeSpec, parameters: string[]) {
  return own.func(name, result, parameters) as (...args: unknown[]) => unknown;
}

/** The type of a structure whose one field is `words`. */
export function structOfWords(count: number): TypeSpec {
  return koffi.struct({ words: koffi.array('uint64_t', count) });
}

/** For a pointer inside a structure. */
export function addressOf(memory: Buffer): bigint {
  return koffi.address(memory);
}

import { constants } from 'node:os';

const LOAD = 0x20;
const IF_EQUAL = 0x15;
const IF_AT_LEAST = 0x35;
const IF_ANY_BIT = 0x45;
const RETURN = 0x06;
const NUMBER = 0;
const ARCHITECTURE = 4;
const FIRST_ARGUMENT = 16;
const ALLOW = 0x7fff_0000;
const FAIL = 0x0005_0000;
const X32 = 0x4000_0000;
const CLONE_NEWUSER = 0x1000_0000;

// Each call's number on x64 and on arm64.
const ABSENT = {
  // Memory that no process's account shows.
  memfd_create: [319, 279],
  memfd_secret: [447, 447],
  shmget: [29, 194],
  msgget: [68, 186],
  semget: [64, 190],
  // Its flags can't be read here, and libc falls back to clone.
  clone3: [435, 435],
  // Wide parts of the kernel, which ordinary programs do without.
  io_uring_setup: [425, 425],
  bpf: [321, 280],
  perf_event_open: [298, 241],
  userfaultfd: [323, 282],
  ptrace: [101, 117],
  add_key: [248, 217],
  request_key: [249, 218],
  keyctl: [250, 219],
  syslog: [103, 116],
};
const CLONE = [56, 220];
const UNSHARE = [272, 97];
const SOCKET = [41, 198];
const AUDIT = [0xc000_003e, 0xc000_00b7];
/** It leads to a virtual machine's host, past any network namespace. */
const AF_VSOCK = 40;

/** A classic BPF program. In a user namespace of its own, a command could mount a disk with no limit. */
export function seccompFilter(): Buffer {
  const column = ['x64', 'arm64'].indexOf(process.arch);
  if (column < 0) throw new Error(`it runs on x64 and arm64, not ${process.arch}`);
  const { ENOSYS, EPERM } = constants.errno;
  const absentIf = (test: number, value = 0) => [
    [test, 0, 1, value],
    [RETURN, 0, 0, FAIL | ENOSYS],
  ];
  const refusedIf = (call: number[], test: number, value: number) => [
    [IF_EQUAL, 0, 4, call[column]],
    [LOAD, 0, 0, FIRST_ARGUMENT],
    [test, 0, 1, value],
    [RETURN, 0, 0, FAIL | EPERM],
    [RETURN, 0, 0, ALLOW],
  ];
  const program = [
    [LOAD, 0, 0, ARCHITECTURE],
    [IF_EQUAL, 1, 0, AUDIT[column]],
    [RETURN, 0, 0, FAIL | ENOSYS],
    [LOAD, 0, 0, NUMBER],
    ...absentIf(IF_AT_LEAST, X32),
    ...Object.values(ABSENT).flatMap((call) => absentIf(IF_EQUAL, call[column])),
    ...refusedIf(CLONE, IF_ANY_BIT, CLONE_NEWUSER),
    ...refusedIf(UNSHARE, IF_ANY_BIT, CLONE_NEWUSER),
    ...refusedIf(SOCKET, IF_EQUAL, AF_VSOCK),
    [RETURN, 0, 0, ALLOW],
  ];
  const words = program.flatMap(([code = 0, yes = 0, no = 0, value = 0]) => [
    code | (yes << 16) | (no << 24),
    value,
  ]);
  return Buffer.from(Uint32Array.from(words).buffer);
}

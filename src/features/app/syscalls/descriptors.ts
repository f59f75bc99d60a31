// A child shares its parent's open files and sockets. These give it its own, under the same numbers.
import { closeSync, constants, openSync } from 'node:fs';
import { call, libc } from './libc.js';

const AF_UNIX = 1;
const SOCK_STREAM = 1;
const SOL_SOCKET = 1;
const SO_TYPE = 3;
const SO_ACCEPTCONN = 30;
const MSG_DONTWAIT = 0x40;
const F_SETFL = 4;
const O_CLOEXEC = 0o2_000_000;
const ADDRESS_BYTES = 128;
const BACKLOG = 511;

/** An open file or socket, with all the numbers that the process has for it. */
export interface Open {
  fds: number[];
  /** As `/proc` gives them. */
  flags: number;
}

export interface OpenFile extends Open {
  path: string;
  position: number;
}

/** A listener, or a socket for datagrams. */
export interface BoundSocket extends Open {
  type: number;
  /** A `struct sockaddr`. */
  address: Buffer;
  isListening: boolean;
}

export function isConnected(fd: number): boolean {
  return libc.getpeername(fd, Buffer.alloc(ADDRESS_BYTES), new Int32Array([ADDRESS_BYTES])) === 0;
}

export function describeBound(open: Open): BoundSocket {
  const [fd] = open.fds;
  const option = (name: number) => {
    const value = new Int32Array(1);
    call('getsockopt', fd, SOL_SOCKET, name, value, new Int32Array([4]));
    return value[0] as number;
  };
  const address = Buffer.alloc(ADDRESS_BYTES);
  const size = new Int32Array([ADDRESS_BYTES]);
  call('getsockname', fd, address, size);
  const isListening = option(SO_ACCEPTCONN) !== 0;
  return { ...open, type: option(SO_TYPE), address: address.subarray(0, size[0]), isListening };
}

/** Takes all that has arrived on a socket and has yet to be read, and tells whether its other side has ended. */
export function takeUnread(fd: number): { bytes: Buffer; isEnded: boolean } {
  const chunks: Buffer[] = [];
  for (;;) {
    const chunk = Buffer.alloc(2 ** 14);
    const size = libc.recv(fd, chunk, chunk.length, MSG_DONTWAIT);
    if (size <= 0) return { bytes: Buffer.concat(chunks), isEnded: size === 0 };
    chunks.push(chunk.subarray(0, size));
  }
}

/** Opens the file at the same path, which now leads to the episode's own. */
export function reopen(file: OpenFile): void {
  const fd = openSync(file.path, file.flags);
  if (file.position > 0) call('lseek', fd, file.position, 0);
  replace(file, fd);
}

/** No socket's file is copied to an episode, so the address is free there. */
export function rebind(socket: BoundSocket): void {
  const { address, type, isListening } = socket;
  const family = address.readUInt16LE(0);
  const fd = call('socket', family, type, 0);
  call('bind', fd, address, address.length);
  if (isListening) call('listen', fd, BACKLOG);
  replace(socket, fd);
}

/** Leads a connection to the Unix socket at `path` instead. */
export function reconnect(connection: Open, path: string): void {
  const fd = call('socket', AF_UNIX, SOCK_STREAM, 0);
  const address = Buffer.concat([Buffer.of(AF_UNIX, 0), Buffer.from(`${path}\0`)]);
  call('connect', fd, address, address.length);
  replace(connection, fd);
}

function replace({ fds, flags }: Open, by: number): void {
  call('fcntl', by, F_SETFL, flags & (constants.O_NONBLOCK | constants.O_APPEND));
  for (const fd of fds) call('dup3', by, fd, flags & O_CLOEXEC);
  closeSync(by);
}

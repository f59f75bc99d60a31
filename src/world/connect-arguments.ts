import type { Socket } from 'node:net';

interface ConnectArguments {
  host?: string;
  port?: number | string;
  path?: string;
  /** The connection over which `tls.connect` is to speak. */
  socket?: Socket;
  callback?: () => void;
}

/** `connect` takes options, a path, or a port and a host. `net.connect` passes them on as one list. */
export function readConnectArguments(args: unknown[]): ConnectArguments {
  const all = args.flat();
  const [first, second] = all;
  return Object.assign(
    typeof first === 'object' ? {} : Number.isNaN(Number(first)) ? { path: first } : { port: first },
    typeof second === 'string' ? { host: second } : {},
    ...all.filter((each) => typeof each === 'object'),
    { callback: all.find((each) => typeof each === 'function') },
  ) as ConnectArguments;
}

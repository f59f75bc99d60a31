import { Socket } from 'node:net';
import { destinationIn, type Destination } from './destination.js';

/** Node keeps no record of a Unix socket's path. */
export const earlyDestinations = new WeakMap<Socket, Destination>();

let isRecording = false;

/** Records where clients connect while an environment's file loads, before its options are known. Gives the function that stops this. */
export function recordEarlyConnections(): () => void {
  if (isRecording) return () => {};
  isRecording = true;
  const methods = Socket.prototype as unknown as { connect: (this: Socket, ...args: unknown[]) => unknown };
  const { connect } = methods;
  function recording(this: Socket, ...args: unknown[]) {
    earlyDestinations.set(this, destinationIn(args));
    return connect.apply(this, args);
  }
  methods.connect = recording;
  return () => {
    // A library that has wrapped it since then must keep its wrapper.
    if (methods.connect !== recording) return;
    methods.connect = connect;
    isRecording = false;
  };
}

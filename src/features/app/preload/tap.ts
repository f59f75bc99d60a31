import { Socket } from 'node:net';

interface Taps {
  onRead(bytes: Buffer): void;
  /** Gives the bytes to send in their place. */
  onWrite(bytes: Buffer): Buffer;
}

type Done = (error?: Error | null) => void;

/** Sees all that passes a socket, with no listener, which would change how it flows. */
export function tap(socket: Socket, taps: Taps): void {
  const bytesOf = (chunk: string | Buffer, encoding: BufferEncoding) =>
    typeof chunk === 'string' ? Buffer.from(chunk, encoding) : chunk;
  const write = (bytes: Buffer, done: Done): void => {
    // So that the tap sees a write when it really leaves.
    if (socket.connecting) return void socket.once('connect', () => write(bytes, done));
    Socket.prototype._write.call(socket, taps.onWrite(bytes), 'buffer' as BufferEncoding, done);
  };
  socket._write = (chunk: string | Buffer, encoding, done) => write(bytesOf(chunk, encoding), done);
  socket._writev = (chunks, done) =>
    write(Buffer.concat(chunks.map(({ chunk, encoding }) => bytesOf(chunk as Buffer, encoding))), done);
  socket.push = (chunk: Buffer | null, encoding) => {
    if (chunk?.length) taps.onRead(chunk);
    return Socket.prototype.push.call(socket, chunk, encoding);
  };
}

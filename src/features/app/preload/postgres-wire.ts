// Follows PostgreSQL's protocol on a connection, whichever JavaScript driver speaks it.
import type { Socket } from 'node:net';
import { onEpisodeClock } from '../../../world/postgres/clock-sql.js';
import type { Activity } from './activity.js';
import { tap } from './tap.js';

const PROTOCOL_MAJOR = 3;
const HEADER_BYTES = 5;
const [QUERY, PARSE, SYNC, READY, IDLE] = Buffer.from('QPSZI');

/** Tells `activity` while a query is pending, puts its SQL on the episode's clock, and admits only `database`. */
export function watchPostgres(
  socket: Socket,
  database: string,
  activity: Activity,
  refuse: (name: string) => Error,
): void {
  // The start, each Query and each Sync are answered by one ReadyForQuery.
  let awaited = 1;
  let hasStarted = false;
  let unsent: Buffer = Buffer.alloc(0);

  const outgoing = (message: Buffer): Buffer => {
    if (hasStarted) {
      if (message[0] === QUERY || message[0] === SYNC) awaited++;
      return message[0] === QUERY || message[0] === PARSE ? rewritten(message) : message;
    }
    // Otherwise it asks for TLS, or cancels a query.
    if (message.readUInt16BE(4) !== PROTOCOL_MAJOR) return message;
    hasStarted = true;
    const fields = message.toString('utf8', 8).split('\0');
    const valueOf = (key: string) => fields.find((_, at) => at % 2 === 1 && fields[at - 1] === key);
    const name = valueOf('database') || valueOf('user');
    if (name === database) return message;
    socket.destroy(refuse(name ?? ''));
    return Buffer.alloc(0);
  };

  const onWrite = (bytes: Buffer) => {
    const messages: Buffer[] = [];
    unsent = unsent.length > 0 ? Buffer.concat([unsent, bytes]) : bytes;
    while (unsent.length >= HEADER_BYTES) {
      // A message has a type before its length, except at the start.
      const size = hasStarted ? 1 + unsent.readUInt32BE(1) : Math.max(8, unsent.readUInt32BE(0));
      if (unsent.length < size) break;
      messages.push(outgoing(unsent.subarray(0, size)));
      unsent = unsent.subarray(size);
    }
    activity.note(socket, awaited > 0 && !socket.destroyed);
    return Buffer.concat(messages);
  };

  // Only headers are kept, since a row may be large.
  const header = Buffer.alloc(HEADER_BYTES);
  let [filled, bodyLeft] = [0, 0];
  const onRead = (bytes: Buffer) => {
    for (let at = 0; hasStarted && at < bytes.length;) {
      if (bodyLeft > 0) {
        if (header[0] === READY) {
          awaited--;
          activity.transactions[bytes[at] === IDLE ? 'delete' : 'add'](socket);
        }
        const skipped = Math.min(bodyLeft, bytes.length - at);
        [at, bodyLeft] = [at + skipped, bodyLeft - skipped];
      } else {
        header[filled++] = bytes[at++] as number;
        if (filled === HEADER_BYTES) [filled, bodyLeft] = [0, header.readUInt32BE(1) - 4];
      }
    }
    activity.note(socket, awaited > 0);
  };

  activity.seen.hasSeenDatabase = true;
  activity.note(socket, true);
  socket.once('close', () => (activity.transactions.delete(socket), activity.note(socket, false)));
  tap(socket, { onRead, onWrite });
}

/** A Query has its SQL first, and a Parse after the statement's name. */
function rewritten(message: Buffer): Buffer {
  const start = message[0] === PARSE ? message.indexOf(0, HEADER_BYTES) + 1 : HEADER_BYTES;
  const end = message.indexOf(0, start);
  const sql = message.toString('utf8', start, end);
  const text = onEpisodeClock(sql);
  if (text === sql) return message;
  const changed = Buffer.concat([message.subarray(0, start), Buffer.from(text), message.subarray(end)]);
  changed.writeUInt32BE(changed.length - 1, 1);
  return changed;
}

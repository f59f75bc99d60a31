import type { Socket } from 'node:net';
import pg from 'pg';
import { messageOfType } from './wire.js';

/** A connection to PostgreSQL that has signed in, and whose bytes are ours from here on. */
export interface Backend {
  socket: Socket;
  pid: number;
  /** What PostgreSQL said between the sign-in and its first ReadyForQuery. */
  greeting: Buffer;
}

interface Inside {
  connection: NodeJS.EventEmitter & { stream: Socket };
  processID: number;
  secretKey: number;
}

/** Lets `pg` do TLS and the sign-in, with the application's own parameters and password. */
export async function openBackend(
  client: pg.Client,
  parameters: Record<string, string>,
  password: () => Promise<string>,
): Promise<Backend> {
  const { client_encoding: encoding, ...others } = parameters;
  const inside = client as unknown as Inside;
  const statuses = new Map<string, string>();
  Object.assign(client, { user: parameters.user, password, getStartupConf: () => others });
  inside.connection.on('parameterStatus', (status: { parameterName: string; parameterValue: string }) =>
    statuses.set(status.parameterName, status.parameterValue),
  );
  try {
    await client.on('error', () => {}).connect();
    // `pg` always asks for UTF-8.
    if (encoding && !/utf-?8/i.test(encoding))
      await client.query(`set client_encoding = ${pg.escapeLiteral(encoding)}`);
  } catch (error) {
    inside.connection.stream.destroy();
    throw error;
  }
  const greeting = Buffer.concat([
    messageOfType('R', 0),
    ...[...statuses].map(([name, value]) => messageOfType('S', name, value)),
    messageOfType('K', inside.processID, inside.secretKey),
    messageOfType('Z', Buffer.from('I')),
  ]);
  return {
    socket: inside.connection.stream.removeAllListeners('data').pause(),
    pid: inside.processID,
    greeting,
  };
}

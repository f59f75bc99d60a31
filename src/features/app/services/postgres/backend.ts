import type { Socket } from 'node:net';
import pg from 'pg';
import {
  closeStatement,
  firstValueOf,
  int16,
  MessageReader,
  messageOfType,
  parseStatement,
  readError,
  typeOf,
} from './wire.js';

/** The name of the proxy's own statement. With none, it would replace the application's unnamed one. */
export const OWN_STATEMENT = 'openenv_own';

/** What a CancelRequest names a session by. */
export interface CancelKey {
  pid: number;
  secret: number;
}

interface Inside {
  connection: NodeJS.EventEmitter & { stream: Socket };
  processID: number;
  secretKey: number;
}

interface Question {
  value: string;
  error?: Error;
  settle(): void;
}

/** A connection to PostgreSQL that has signed in, and whose bytes are ours from here on. */
export class Backend {
  /** Hears all but the replies to `ask`. */
  onMessages?: (messages: Buffer[]) => void;
  onClose?: () => void;
  private readonly reader = new MessageReader();
  private question?: Question;

  private constructor(
    readonly socket: Socket,
    readonly key: CancelKey,
    /** What PostgreSQL said between the sign-in and its first ReadyForQuery. */
    readonly greeting: Buffer,
    readonly isSuperuser: boolean,
  ) {
    socket
      .removeAllListeners('data')
      .on('data', (chunk: Buffer) => this.read(chunk))
      .once('close', () => {
        if (this.question) this.question.error ??= new Error('PostgreSQL has dropped a connection');
        this.question?.settle();
        this.onClose?.();
      });
  }

  /** Lets `pg` do TLS and the sign-in, with the application's own parameters and password. */
  static async open(
    client: pg.Client,
    parameters: Record<string, string>,
    password: () => Promise<string>,
  ): Promise<Backend> {
    const { client_encoding: encoding, ...others } = parameters;
    const inside = client as unknown as Inside;
    const statuses = new Map<string, string>();
    const startup = { ...others, database: client.database };
    Object.assign(client, { user: parameters.user, password, getStartupConf: () => startup });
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
    const key = { pid: inside.processID, secret: inside.secretKey };
    const greeting = Buffer.concat([
      messageOfType('R', 0),
      ...[...statuses].map(([name, value]) => messageOfType('S', name, value)),
      messageOfType('K', key.pid, key.secret),
      messageOfType('Z', Buffer.from('I')),
    ]);
    return new Backend(inside.connection.stream, key, greeting, statuses.get('is_superuser') === 'on');
  }

  /** Runs statements of the proxy's own while no reply is owed, and gives the first value of the last row. */
  ask(...statements: string[]): Promise<string> {
    const messages = statements.flatMap((sql) => [
      closeStatement(OWN_STATEMENT),
      parseStatement(OWN_STATEMENT, sql),
      messageOfType('B', '', OWN_STATEMENT, int16(0), int16(0), int16(0)),
      // The portal lives on, and the statement is gone even if it fails.
      closeStatement(OWN_STATEMENT),
      messageOfType('E', '', 0),
    ]);
    return new Promise((resolve, reject) => {
      const question: Question = {
        value: '',
        settle: () => {
          this.question = undefined;
          if (question.error) reject(question.error);
          else resolve(question.value);
        },
      };
      this.question = question;
      if (!this.socket.writable) return reject(new Error('PostgreSQL has dropped a connection'));
      this.socket.resume().write(Buffer.concat([...messages, messageOfType('S')]));
    });
  }

  /** Ends it with nobody told. PostgreSQL closes its side only once the slot is free. */
  end(): void {
    this.onMessages = undefined;
    this.onClose = undefined;
    this.socket.end(messageOfType('X')).resume();
  }

  private read(chunk: Buffer): void {
    const messages: Buffer[] = [];
    this.reader.push(chunk);
    for (let message; (message = this.reader.next());) {
      const { question } = this;
      const type = typeOf(message);
      if (!question || type === 'A') messages.push(message);
      else if (type === 'D') question.value = firstValueOf(message);
      else if (type === 'E') question.error ??= Object.assign(new Error(), readError(message));
      else if (type === 'Z') question.settle();
    }
    if (messages.length > 0) this.onMessages?.(messages);
  }
}

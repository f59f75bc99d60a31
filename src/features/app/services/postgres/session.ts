import type { Socket } from 'node:net';
import { messageOf } from '../../../../protocol/errors.js';
import { isLoss } from '../../../../world/postgres/connection.js';
import type { Origin } from '../service.js';
import type { Backend } from './backend.js';
import { OWN_SYNC, RepliesOwed } from './replies-owed.js';
import {
  CANCEL_REQUEST,
  fatalError,
  GSS_REQUEST,
  MessageReader,
  messageOfType,
  onClock,
  readError,
  readStartup,
  readText,
  SSL_REQUEST,
  typeOf,
} from './wire.js';

const CLEARTEXT_PASSWORD = 3;

/** The proxy, as each of its sessions uses it. */
export interface SessionOwner {
  /** The one database that may be opened. */
  readonly name: string;
  connect(parameters: Record<string, string>, password: () => Promise<string>): Promise<Backend>;
  cancel(request: Buffer): void;
  /** Gives a promise where the database has yet to take the episode's time. */
  beforeQuery(): Promise<void> | undefined;
  refuse(database: string): void;
  /** Hears of a failure of PostgreSQL itself. */
  lose(cause: string): void;
  /** Hears that the session may have stopped being pending, or has ended. */
  onChange(session: Session): void;
}

/** One connection of the application's, and the connection to PostgreSQL behind it. */
export class Session {
  isClosed = false;
  /** Whether it has run LISTEN. */
  isListening = false;
  isInTransaction = false;
  /** Whether its backend waits for a lock that only more work of the application's can free. */
  isBlocked = false;
  private readonly fromClient = new MessageReader();
  private readonly fromBackend = new MessageReader();
  private readonly owed = new RepliesOwed();
  private backend?: Backend;
  private isConnecting = false;
  /** Set while its messages wait for the database to take the time. */
  private isHeld = false;
  /** Set once either side has said that it ends the connection. */
  private isEnding = false;
  private takePassword?: (password: string) => void;

  constructor(
    private readonly client: Socket,
    private readonly origin: Origin,
    private readonly owner: SessionOwner,
  ) {
    client
      .on('data', (chunk: Buffer) => {
        this.fromClient.push(chunk);
        this.readClient();
      })
      .on('drain', () => this.backend?.socket.resume())
      .once('close', () => this.onClientClosed());
  }

  get pid(): number | undefined {
    return this.backend?.pid;
  }

  /** Whether it waits for PostgreSQL. One whose client has stopped reading waits for that client. */
  get isPending(): boolean {
    if (this.isClosed || this.isBlocked) return false;
    if (this.isConnecting) return !this.takePassword;
    // A backend ends a transaction, and frees its locks, before it closes the connection.
    return this.isHeld || this.client.destroyed || (this.owed.isPending && !this.client.writableNeedDrain);
  }

  /** A backend sends the notifications that it has been signalled of before it answers a Sync. */
  fetchNotifications(): void {
    if (!this.isListening || !this.owed.isAtRest || this.isEnding) return;
    this.owed.sent(OWN_SYNC);
    this.backend?.socket.write(messageOfType('S'));
  }

  close(): void {
    this.isClosed = true;
    this.backend?.socket.destroy();
    this.client.end();
    this.owner.onChange(this);
  }

  private readClient(): void {
    try {
      if (this.backend) this.forward();
      else this.readStart();
    } catch (error) {
      this.fail('08P01', messageOf(error));
    }
  }

  private readStart(): void {
    for (let message; (message = this.fromClient.next(this.isConnecting));) {
      const { takePassword } = this;
      this.takePassword = undefined;
      if (this.isConnecting) return takePassword?.(readText(message));
      const code = message.readUInt32BE(4);
      // The preload goes on in plain text after a yes. Any other client would begin a real handshake.
      if (code === SSL_REQUEST) this.client.write(this.origin === 'native' ? 'N' : 'S');
      else if (code === GSS_REQUEST) this.client.write('N');
      else if (code === CANCEL_REQUEST) {
        this.owner.cancel(message);
        return this.close();
      } else return void this.connect(readStartup(message));
    }
  }

  private async connect(parameters: Record<string, string>): Promise<void> {
    const { owner, client } = this;
    const database = parameters.database || parameters.user || '';
    if (database !== owner.name) {
      owner.refuse(database);
      return this.fail('3D000', `the database "${database}" is outside the simulation`);
    }
    let password: Promise<string> | undefined;
    const askPassword = () =>
      (password ??= new Promise((resolve) => {
        this.takePassword = resolve;
        client.write(messageOfType('R', CLEARTEXT_PASSWORD));
        if (client.destroyed) this.onClientClosed();
        owner.onChange(this);
      }));
    this.isConnecting = true;
    try {
      this.attach(await owner.connect(parameters, askPassword));
    } catch (error) {
      const { code = '', severity } = error as { code?: string; severity?: string };
      // PostgreSQL has turned down the password or a parameter, which is the application's own matter.
      const isRefusal = severity !== undefined && /^(28|22|42)/.test(code);
      if (!isRefusal && !this.isClosed) owner.lose(messageOf(error));
      this.fail(isRefusal ? code : '08006', messageOf(error));
    }
  }

  private attach(backend: Backend): void {
    this.isConnecting = false;
    this.backend = backend;
    if (this.isClosed) return void backend.socket.destroy();
    backend.socket
      .on('data', (chunk: Buffer) => this.readBackend(chunk))
      .once('close', () => this.onBackendClosed())
      .resume();
    if (this.client.destroyed) return this.onClientClosed();
    this.client.write(backend.greeting);
    this.readClient();
    this.owner.onChange(this);
  }

  private forward(): void {
    if (this.isHeld || this.fromClient.isEmpty) return;
    const ready = this.owner.beforeQuery();
    if (ready) return this.holdUntil(ready);
    const messages: Buffer[] = [];
    for (let message; (message = this.fromClient.next());) {
      this.isEnding ||= typeOf(message) === 'X';
      this.owed.sent(typeOf(message));
      messages.push(onClock(message));
    }
    this.backend?.socket.write(joined(messages));
  }

  private holdUntil(ready: Promise<void>): void {
    this.isHeld = true;
    void ready.then(() => {
      this.isHeld = false;
      this.readClient();
      if (this.client.destroyed) this.onClientClosed();
      this.owner.onChange(this);
    });
  }

  private readBackend(chunk: Buffer): void {
    const messages: Buffer[] = [];
    this.fromBackend.push(chunk);
    for (let message; (message = this.fromBackend.next());) {
      const type = typeOf(message);
      if (type === 'C') this.isListening ||= readText(message) === 'LISTEN';
      if (type === 'Z') this.isInTransaction = message.toString('latin1', message.length - 1) !== 'I';
      if (type === 'E') this.onError(readError(message));
      if (this.owed.received(type)) messages.push(message);
    }
    this.isBlocked = false;
    if (this.client.writable && messages.length > 0 && !this.client.write(joined(messages)))
      this.backend?.socket.pause();
    this.owner.onChange(this);
  }

  private onError({ code, message }: { code: string; message: string }): void {
    // The application has asked for these timeouts of an idle session, or has broken the protocol.
    if (/^(25P0[34]|57P05|08P01)$/.test(code)) this.isEnding = true;
    else if (isLoss({ code })) this.owner.lose(message);
  }

  /** What it has sent still runs, as it would with no proxy. */
  private onClientClosed(): void {
    if (this.takePassword) {
      this.close();
      this.takePassword('');
    } else if (this.backend && !this.isHeld) {
      this.isEnding = true;
      this.backend.socket.end().resume();
    } else if (!this.backend && !this.isConnecting) this.close();
  }

  private onBackendClosed(): void {
    if (!this.isEnding && !this.isClosed) this.owner.lose('PostgreSQL has dropped a connection');
    this.close();
  }

  private fail(code: string, text: string): void {
    if (this.client.writable) this.client.write(fatalError(code, text));
    this.close();
  }
}

function joined(messages: Buffer[]): Buffer {
  return messages.length === 1 ? (messages[0] as Buffer) : Buffer.concat(messages);
}

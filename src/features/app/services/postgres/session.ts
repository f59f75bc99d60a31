import type { Socket } from 'node:net';
import { messageOf } from '../../../../protocol/errors.js';
import { isLoss } from '../../../../world/postgres/connection.js';
import type { Origin } from '../service.js';
import { Unfit } from '../../unfit.js';
import type { Backend, CancelKey } from './backend.js';
import type { HiddenState } from './hidden-state.js';
import { RepliesOwed } from './replies-owed.js';
import { SessionMemory, type Remembered } from './session-memory.js';
import {
  CANCEL_REQUEST,
  fatalError,
  GSS_REQUEST,
  joined,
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

interface Login {
  parameters: Record<string, string>;
  password: string;
  /** What the client was given, which stays the session's on any backend. */
  key: CancelKey;
}

/** A parent's session, which each of its clones goes on with. */
export interface SavedSession {
  login: Login;
  remembered: Remembered;
}

/** The proxy, as each of its sessions uses it. */
export interface SessionOwner {
  /** The one database that may be opened. */
  readonly name: string;
  readonly hidden: HiddenState;
  connect(parameters: Record<string, string>, password: () => Promise<string>): Promise<Backend>;
  /** Hears of a client's CancelRequest. */
  cancel(key: CancelKey): void;
  /** Cancels the query of a backend. */
  interrupt(key: CancelKey): void;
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
  private readonly owed = new RepliesOwed();
  private readonly memory: SessionMemory;
  private login?: Login;
  private backend?: Backend;
  private isConnecting = false;
  /** Set while its messages wait for a backend, or for the database to take the time. */
  private isHeld = false;
  /** Set where those messages have been cancelled meanwhile. */
  private isCancelled = false;
  /** Set once either side has said that it ends the connection. */
  private isEnding = false;
  private takePassword?: (password: string) => void;
  private readonly listeners = {
    data: (chunk: Buffer) => {
      this.fromClient.push(chunk);
      this.readClient();
    },
    drain: () => this.backend?.socket.resume(),
    close: () => this.onClientClosed(),
  };

  constructor(
    readonly client: Socket,
    private readonly origin: Origin,
    private readonly owner: SessionOwner,
  ) {
    this.memory = new SessionMemory(this.owed, owner.hidden);
    for (const [event, listener] of Object.entries(this.listeners)) client.on(event, listener);
  }

  get key(): CancelKey | undefined {
    return this.login?.key;
  }

  get pid(): number | undefined {
    return this.backend?.key.pid;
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
    if (!this.isListening || !this.owed.isAtRest || this.isEnding || this.isHeld) return;
    this.owed.sent('S', {});
    this.backend?.socket.write(messageOfType('S'));
  }

  cancel(): void {
    if (this.isHeld) this.isCancelled = !this.fromClient.isEmpty;
    else if (this.backend) this.owner.interrupt(this.backend.key);
  }

  /** Leaves the client's socket as it is, and gives what another session needs to go on from here. */
  async detach(): Promise<SavedSession> {
    const { login, backend } = this;
    const unfit = (cause: string) => new Unfit(`a connection to PostgreSQL ${cause}`);
    if (!login) throw unfit('has yet to sign in');
    if (this.isInTransaction) throw unfit('is in a transaction');
    if (!this.fromClient.isEmpty || !this.owed.isAtRest) throw unfit('is in the middle of a query');
    const tie = backend && (await this.memory.save(backend, { isLast: true }));
    if (tie) throw unfit(tie);
    for (const [event, listener] of Object.entries(this.listeners)) this.client.off(event, listener);
    backend?.end();
    this.isClosed = true;
    this.owner.onChange(this);
    return { login, remembered: this.memory.remembered };
  }

  /** Goes on from a parent's session. It takes a backend now only if it needs one while it is idle. */
  async resume({ login, remembered }: SavedSession): Promise<void> {
    this.login = login;
    this.memory.recall(remembered);
    if (!remembered.state.needsBackend) return;
    this.isListening = true;
    await this.holdUntil(this.wake(login));
  }

  close(): void {
    this.isClosed = true;
    this.backend?.socket.destroy();
    this.client.end();
    this.owner.onChange(this);
  }

  private readClient(): void {
    try {
      if (this.login) this.forward(this.login);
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
        this.owner.cancel({ pid: message.readInt32BE(8), secret: message.readInt32BE(12) });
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
      const backend = await owner.connect(parameters, askPassword);
      this.login = { parameters, password: (await password) ?? '', key: backend.key };
      this.isConnecting = false;
      this.attach(backend);
      if (client.destroyed) return this.onClientClosed();
      client.write(backend.greeting);
      this.readClient();
      owner.onChange(this);
    } catch (error) {
      const { code = '', severity } = error as { code?: string; severity?: string };
      // PostgreSQL has turned down the password or a parameter, which is the application's own matter.
      const isRefusal = severity !== undefined && /^(28|22|42)/.test(code);
      if (!isRefusal && !this.isClosed) owner.lose(messageOf(error));
      this.fail(isRefusal ? code : '08006', messageOf(error));
    }
  }

  private attach(backend: Backend): void {
    this.backend = backend;
    if (this.isClosed) return void backend.socket.destroy();
    backend.onMessages = (messages) => this.readBackend(messages);
    backend.onClose = () => this.onBackendClosed();
  }

  /** Gives the session a new backend. Never rejects. */
  private async wake({ parameters, password }: Login): Promise<void> {
    const { owner, memory } = this;
    try {
      const backend = await owner.connect({ ...parameters, ...memory.parameters }, () =>
        Promise.resolve(password),
      );
      this.attach(backend);
      await memory.restore(backend);
    } catch (error) {
      if (!this.isClosed) owner.lose(messageOf(error));
      this.fail('08006', messageOf(error));
    }
  }

  private forward(login: Login): void {
    const { backend, fromClient } = this;
    if (this.isHeld || this.isClosed || fromClient.isEmpty) return;
    if (!backend && fromClient.nextType === 'X') return this.close();
    const ready = this.owner.beforeQuery() ?? (backend ? undefined : this.wake(login));
    if (ready) return void this.holdUntil(ready);
    const messages: Buffer[] = [];
    for (let message; (message = fromClient.next());) {
      const sent = onClock(message);
      this.isEnding ||= typeOf(sent) === 'X';
      messages.push(...this.memory.before(sent), sent);
      this.owed.sent(typeOf(sent));
    }
    backend?.socket.write(joined(messages));
    if (this.isCancelled) this.cancel();
    this.isCancelled = false;
  }

  private async holdUntil(ready: Promise<void>): Promise<void> {
    this.isHeld = true;
    await ready;
    this.isHeld = false;
    this.readClient();
    if (this.client.destroyed) this.onClientClosed();
    this.owner.onChange(this);
  }

  private readBackend(received: Buffer[]): void {
    const messages: Buffer[] = [];
    for (const message of received) {
      const type = typeOf(message);
      if (type === 'C') this.onDone(readText(message));
      if (type === 'Z') this.isInTransaction = message.toString('latin1', message.length - 1) !== 'I';
      if (type === 'E') this.onError(readError(message));
      if (this.owed.received(type)) messages.push(message);
    }
    this.isBlocked = false;
    if (this.client.writable && messages.length > 0 && !this.client.write(joined(messages)))
      this.backend?.socket.pause();
    this.owner.onChange(this);
  }

  private onDone(tag: string): void {
    this.isListening ||= tag === 'LISTEN';
    this.memory.onDone(tag);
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
    } else if (!this.isHeld && !this.isConnecting) this.close();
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

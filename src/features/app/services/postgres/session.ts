import type { Socket } from 'node:net';
import { messageOf } from '../../../../protocol/errors.js';
import type { Seat } from '../../../../world/postgres/budget.js';
import { isLoss } from '../../../../world/postgres/connection.js';
import { Unfit } from '../../unfit.js';
import type { Origin } from '../service.js';
import type { Aliases } from './aliases.js';
import { Backend, type CancelKey } from './backend.js';
import type { Dialer } from './dialer.js';
import { Handshake } from './handshake.js';
import type { HiddenState } from './hidden-state.js';
import { RepliesOwed } from './replies-owed.js';
import { SessionMemory, type Remembered } from './session-memory.js';
import {
  fatalError,
  joined,
  MessageReader,
  messageOfType,
  onClock,
  readError,
  readText,
  typeOf,
} from './wire.js';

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
  readonly aliases: Aliases;
  readonly dialer: Dialer;
  /** Hears of a client's CancelRequest. */
  cancel(key: CancelKey): void;
  /** Gives a promise where the database has yet to take the episode's time. */
  beforeQuery(): Promise<void> | undefined;
  refuse(database: string): void;
  /** Hears of a failure of PostgreSQL itself. */
  lose(cause: string): void;
  /** Hears that the session may have stopped being pending, or has ended. */
  onChange(session: Session): void;
}

/** One connection of the application's, and the backend that serves it, of which it may have none while it is idle. */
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
  private seat?: Seat;
  private readonly handshake: Handshake;
  /** Set while its messages wait for a backend to come or go, or for the database to take the time. */
  private held?: Promise<unknown>;
  /** Set where those messages have been cancelled meanwhile. */
  private isCancelled = false;
  /** Set once either side has said that it ends the connection. */
  private isEnding = false;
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
    origin: Origin,
    private readonly owner: SessionOwner,
  ) {
    this.handshake = new Handshake(client, origin);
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
    if (this.isConnecting) return !this.handshake.waitsForPassword;
    // A backend ends a transaction, and frees its locks, before it closes the connection.
    return this.isHeld || this.client.destroyed || (this.owed.isPending && !this.client.writableNeedDrain);
  }

  private get isHeld(): boolean {
    return this.held !== undefined;
  }

  private get isConnecting(): boolean {
    return this.handshake.hasBegun && !this.login;
  }

  private get isIdle(): boolean {
    const isWorking = this.isHeld || this.isInTransaction || !this.owed.isAtRest || !this.fromClient.isEmpty;
    return !isWorking && !this.isEnding && !this.isClosed;
  }

  /** A backend sends the notifications that it has been signalled of before it answers a Sync. */
  fetchNotifications(): void {
    if (!this.isListening || !this.owed.isAtRest || this.isEnding || this.isHeld) return;
    this.seat?.use();
    this.owed.sent('S', {});
    this.backend?.socket.write(messageOfType('S'));
  }

  cancel(): void {
    if (this.isHeld) this.isCancelled = !this.fromClient.isEmpty;
    else if (this.backend) this.owner.dialer.interrupt(this.backend.key);
  }

  /** Ends its backend, unless the session needs that one. Tells whether it is left with none. */
  async release(): Promise<boolean> {
    const { backend } = this;
    if (!backend || !this.isIdle) return !backend;
    const leaving = this.leave(backend, { isLast: false });
    await this.holdUntil(leaving, { mayRest: false });
    return !(await leaving);
  }

  /** Leaves the client's socket as it is, and gives what another session needs to go on from here. */
  async detach(): Promise<SavedSession> {
    while (this.held) await this.held;
    const { login, backend } = this;
    const unfit = (cause: string) => new Unfit(`a connection to PostgreSQL ${cause}`);
    if (!login) throw unfit('has yet to sign in');
    if (this.isInTransaction) throw unfit('is in a transaction');
    if (!this.fromClient.isEmpty || !this.owed.isAtRest) throw unfit('is in the middle of a query');
    const tie = backend && (await this.leave(backend, { isLast: true }));
    if (tie) throw unfit(tie);
    for (const [event, listener] of Object.entries(this.listeners)) this.client.off(event, listener);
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
    this.handshake.answer('');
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
    const purpose = this.handshake.read(this.fromClient);
    if (!purpose) return;
    if ('parameters' in purpose) return void this.signIn(purpose.parameters);
    this.owner.cancel(purpose.cancels);
    this.close();
  }

  private async signIn(parameters: Record<string, string>): Promise<void> {
    const { owner, client, handshake } = this;
    const database = parameters.database || parameters.user || '';
    if (database !== owner.name && database !== owner.dialer.database) {
      owner.refuse(database);
      return this.fail('3D000', `the database "${database}" is outside the simulation`);
    }
    const askPassword = () => {
      const password = handshake.askPassword();
      if (client.destroyed || this.isClosed) this.close();
      owner.onChange(this);
      return password;
    };
    try {
      const backend = await this.connect(parameters, askPassword);
      this.login = { parameters, password: await handshake.givenPassword(), key: backend.key };
      if (client.destroyed) return this.onClientClosed();
      client.write(backend.greeting);
      this.readClient();
      this.noteChange();
    } catch (error) {
      const { code = '', severity } = error as { code?: string; severity?: string };
      // PostgreSQL has turned down the password or a parameter, which is the application's own matter.
      const isRefusal = severity !== undefined && /^(28|22|42)/.test(code);
      if (!isRefusal && !this.isClosed) owner.lose(messageOf(error));
      this.fail(isRefusal ? code : '08006', messageOf(error));
    }
  }

  private async connect(
    parameters: Record<string, string>,
    password: () => Promise<string>,
  ): Promise<Backend> {
    const closed = () => new Error('the connection has been closed');
    const [backend, seat] = await this.owner.dialer.open((client) =>
      this.isClosed ? Promise.reject(closed()) : Backend.open(client, parameters, password),
    );
    backend.socket.once('close', () => seat.free());
    if (this.isClosed) {
      backend.end();
      throw closed();
    }
    this.backend = backend;
    this.seat = seat;
    this.owner.aliases.notePid(backend.key.pid, (this.key ?? backend.key).pid);
    backend.onMessages = (messages) => this.readBackend(messages);
    backend.onClose = () => this.onBackendClosed();
    return backend;
  }

  /** Gives the session a new backend. Never rejects. */
  private async wake({ parameters, password }: Login): Promise<void> {
    const { owner, memory } = this;
    try {
      await memory.restore(
        await this.connect({ ...parameters, ...memory.parameters }, () => Promise.resolve(password)),
      );
    } catch (error) {
      if (!this.isClosed) owner.lose(messageOf(error));
      this.fail('08006', messageOf(error));
    }
  }

  /** Ends its backend, or else says why it can't. */
  private async leave(backend: Backend, options: { isLast: boolean }): Promise<string | undefined> {
    this.seat?.use();
    const tie = await this.memory.save(backend, options);
    if (tie) return tie;
    backend.end();
    this.backend = undefined;
    this.seat = undefined;
    this.isListening = false;
    return undefined;
  }

  private forward(login: Login): void {
    const { backend, fromClient } = this;
    if (this.isHeld || this.isClosed || fromClient.isEmpty) return;
    this.seat?.use();
    if (!backend && fromClient.nextType === 'X') return this.close();
    const ready = this.owner.beforeQuery() ?? (backend ? undefined : this.wake(login));
    if (ready) return void this.holdUntil(ready);
    const messages: Buffer[] = [];
    for (let message; (message = fromClient.next());) {
      const sent = onClock(this.owner.aliases.toBackend(message));
      this.isEnding ||= typeOf(sent) === 'X';
      messages.push(...this.memory.before(sent), sent);
      this.owed.sent(typeOf(sent));
    }
    backend?.socket.write(joined(messages));
    if (this.isCancelled) this.cancel();
    this.isCancelled = false;
  }

  /** With `mayRest` false, it keeps its backend at least until it has been used again. */
  private async holdUntil(ready: Promise<unknown>, { mayRest = true } = {}): Promise<void> {
    this.held = ready;
    await ready;
    this.held = undefined;
    this.readClient();
    if (this.client.destroyed) this.onClientClosed();
    if (mayRest) this.noteChange();
    else this.owner.onChange(this);
  }

  private noteChange(): void {
    this.owner.onChange(this);
    if (this.isIdle) this.seat?.rest(() => this.release());
  }

  private readBackend(received: Buffer[]): void {
    const messages: Buffer[] = [];
    for (const message of received) {
      const type = typeOf(message);
      if (type === 'C') this.onDone(readText(message));
      if (type === 'Z') this.isInTransaction = message.toString('latin1', message.length - 1) !== 'I';
      if (type === 'E') this.onError(readError(message));
      if (this.owed.received(type))
        messages.push(type === 'A' ? this.owner.aliases.toClient(message) : message);
    }
    this.isBlocked = false;
    if (this.client.writable && messages.length > 0 && !this.client.write(joined(messages)))
      this.backend?.socket.pause();
    this.noteChange();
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
    if (this.handshake.waitsForPassword) this.close();
    else if (this.backend && !this.isHeld) {
      this.isEnding = true;
      this.seat?.use();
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

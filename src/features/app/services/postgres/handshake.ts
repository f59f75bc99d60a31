import type { Socket } from 'node:net';
import type { Origin } from '../service.js';
import type { CancelKey } from './backend.js';
import {
  CANCEL_REQUEST,
  GSS_REQUEST,
  messageOfType,
  readStartup,
  readText,
  SSL_REQUEST,
  type MessageReader,
} from './wire.js';

const CLEARTEXT_PASSWORD = 3;

/** What a new connection is for. */
export type Purpose = { parameters: Record<string, string> } | { cancels: CancelKey };

/** A client's messages up to its sign-in. */
export class Handshake {
  /** Whether the client has sent its parameters. */
  hasBegun = false;
  private password?: Promise<string>;
  private takePassword?: (password: string) => void;

  constructor(
    private readonly client: Socket,
    private readonly origin: Origin,
  ) {}

  get waitsForPassword(): boolean {
    return this.takePassword !== undefined;
  }

  /** Gives the connection's purpose when that has come. */
  read(reader: MessageReader): Purpose | undefined {
    for (let message; (message = reader.next(this.hasBegun));) {
      if (this.hasBegun) return void this.answer(readText(message));
      const code = message.readUInt32BE(4);
      // The preload goes on in plain text after a yes. Any other client would begin a real handshake.
      if (code === SSL_REQUEST) this.client.write(this.origin === 'native' ? 'N' : 'S');
      else if (code === GSS_REQUEST) this.client.write('N');
      else if (code === CANCEL_REQUEST)
        return { cancels: { pid: message.readInt32BE(8), secret: message.readInt32BE(12) } };
      else {
        this.hasBegun = true;
        return { parameters: readStartup(message) };
      }
    }
    return undefined;
  }

  /** The client is asked only once. */
  askPassword(): Promise<string> {
    return (this.password ??= new Promise((resolve) => {
      this.takePassword = resolve;
      this.client.write(messageOfType('R', CLEARTEXT_PASSWORD));
    }));
  }

  /** Empty where PostgreSQL has wanted none. */
  async givenPassword(): Promise<string> {
    return (await this.password) ?? '';
  }

  answer(password: string): void {
    this.takePassword?.(password);
    this.takePassword = undefined;
  }
}

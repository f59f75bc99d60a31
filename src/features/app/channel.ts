import type { Socket } from 'node:net';
import { messageOf } from '../../protocol/errors.js';
import { readLines } from '../../world/processes/lines.js';

type Method = (...args: never[]) => unknown;
type Methods<T> = Record<keyof T, Method>;
type Message =
  { id: number; method: string; args: never[] } | { id: number; value?: unknown; failure?: string };

export type Handlers<T extends Methods<T>> = {
  [Name in keyof T]: (...args: Parameters<T[Name]>) => ReturnType<T[Name]> | Promise<ReturnType<T[Name]>>;
};

/** Calls between two processes, as lines of JSON on a socket. */
export class Channel<Theirs extends Methods<Theirs>, Ours extends Methods<Ours>> {
  isClosed = false;
  private readonly waiting = new Map<
    number,
    { resolve: (value: never) => void; reject: (error: Error) => void }
  >();
  private lastId = 0;

  constructor(
    private readonly socket: Socket,
    private readonly handlers?: Handlers<Ours>,
  ) {
    const cut = () => void socket.destroy();
    readLines(socket, (line) => void this.receive(line).catch(cut), cut);
    socket.on('error', cut).on('close', () => {
      this.isClosed = true;
      for (const { reject } of this.waiting.values()) reject(new Error('its process has ended'));
    });
  }

  ask<Name extends keyof Theirs>(
    method: Name,
    ...args: Parameters<Theirs[Name]>
  ): Promise<ReturnType<Theirs[Name]>> {
    return new Promise((resolve, reject) => {
      if (this.isClosed) throw new Error('its process has ended');
      this.waiting.set(++this.lastId, { resolve, reject });
      this.send({ id: this.lastId, method, args });
    });
  }

  tell<Name extends keyof Theirs>(method: Name, ...args: Parameters<Theirs[Name]>): void {
    this.send({ id: 0, method, args });
  }

  private send(message: object): void {
    this.socket.write(`${JSON.stringify(message)}\n`);
  }

  private async receive(line: string): Promise<void> {
    const message = JSON.parse(line) as Message;
    const { id } = message;
    if ('method' in message) {
      const handler = this.handlers?.[message.method as keyof Ours] as Method;
      try {
        const value: unknown = await handler(...message.args);
        if (id > 0) this.send({ id, value });
      } catch (error) {
        if (id > 0) this.send({ id, failure: messageOf(error) });
      }
      return;
    }
    const waiter = this.waiting.get(id);
    this.waiting.delete(id);
    if (message.failure === undefined) waiter?.resolve(message.value as never);
    else waiter?.reject(new Error(message.failure));
  }
}

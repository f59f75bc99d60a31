// Node's own functions, kept before the preload replaces them.
/* eslint-disable @typescript-eslint/unbound-method -- each is called with its own `this` */
import { Server, Socket } from 'node:net';

export const real = {
  setTimeout,
  setInterval,
  clearTimeout,
  setImmediate,
  dateNow: Date.now,
  performanceNow: performance.now.bind(performance),
};
export const realConnect = Socket.prototype.connect as (this: Socket, ...args: unknown[]) => Socket;
export const realListen = Server.prototype.listen as (this: Server, ...args: unknown[]) => Server;

export function connectDirectly(socket: Socket, path: string): Socket {
  return realConnect.call(socket, { path });
}

type AnyFunction = (this: unknown, ...args: unknown[]) => unknown;

/** Replaces a method by `wrapper`, which gets the original with its `this` bound. */
export function wrap<This>(
  holder: This & object,
  name: string,
  wrapper: (original: (...args: unknown[]) => unknown, args: unknown[], self: This) => unknown,
): void {
  const original = Reflect.get(holder, name) as AnyFunction;
  const wrapped = function (this: This, ...args: unknown[]) {
    return wrapper((...given) => original.apply(this, given), args, this);
  };
  // Such as the marks by which `promisify` shapes a result.
  for (const mark of Object.getOwnPropertySymbols(original))
    Reflect.set(wrapped, mark, Reflect.get(original, mark));
  Reflect.set(holder, name, wrapped);
}

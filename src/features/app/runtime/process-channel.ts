import type { Socket } from 'node:net';
import { answerQuestion, Channel, type Asked } from '../../../world/processes/channel.js';
import { readLines } from '../../../world/processes/lines.js';
import type { Commands, FrozenCommands, Notice } from './messages.js';

type AllCommands = Commands & FrozenCommands;
type Command = { name: keyof AllCommands; args: unknown[] };

export type Handlers = {
  [Name in keyof Commands]: (
    ...args: Parameters<Commands[Name]>
  ) => ReturnType<Commands[Name]> | Promise<ReturnType<Commands[Name]>>;
};

/** The server's line to the preload in one process. */
export class ProcessChannel extends Channel<Command, unknown, Notice> {
  protected readonly send: (message: object) => void;

  constructor(socket: Socket) {
    super();
    this.send = exchangeJson(socket, (message) => this.receive(message));
    socket.on('close', () => this.lose(new Error('its process has ended')));
  }

  command<Name extends keyof AllCommands>(name: Name, ...args: Parameters<AllCommands[Name]>) {
    return this.ask({ name, args }) as Promise<ReturnType<AllCommands[Name]>>;
  }

  /** Gives a command that needs no answer. */
  order<Name extends keyof Commands>(name: Name, ...args: Parameters<Commands[Name]>): void {
    if (!this.lost) this.tell({ name, args });
  }
}

/** The preload's side of a `ProcessChannel`. Gives the function that sends a notice. */
export function answerCommands(socket: Socket, handlers?: Handlers): (notice: Notice) => void {
  const run = ({ name, args }: Command) =>
    (handlers?.[name as keyof Commands] as (...args: unknown[]) => unknown)(...args);
  const send = exchangeJson(socket, (message: Asked<Command>) => void answerQuestion(message, run, send));
  return (notice) => send({ notice });
}

/** Messages as lines of JSON. Gives the function that sends one. */
function exchangeJson(socket: Socket, receive: (message: never) => void): (message: object) => void {
  const cut = () => void socket.destroy();
  const read = (line: string) => {
    try {
      receive(JSON.parse(line) as never);
    } catch {
      cut();
    }
  };
  readLines(socket.on('error', cut), read, cut);
  return (message) => void socket.write(`${JSON.stringify(message)}\n`);
}

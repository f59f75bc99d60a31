import { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ExitStatus } from '../../syscalls/fork.js';
import type { Spawned } from '../exits.js';
import type { ProcessChannel } from '../process-channel.js';

const MAX_POLL_MS = 200;
const KILLED: ExitStatus = { code: null, signal: constants.signals.SIGKILL };

/** A clone, with the events of a child of ours. Only its parent can learn how it has ended, and must, or it stays a zombie. */
export class ClonedProcess extends EventEmitter implements Spawned {
  readonly isClone = true;
  exitCode: number | null = null;
  signalCode: NodeJS.Signals | null = null;
  private hasExited = false;
  private control?: Socket;
  private readonly outputs = new Set<Socket>();

  /** `id` is its process id in the parent's namespace. */
  constructor(
    private readonly parent: ProcessChannel,
    private readonly id: number,
  ) {
    super();
    void this.pollUntilExit(MAX_POLL_MS / 2);
  }

  /** While this socket is open, the clone lives, and its parent need not be asked. */
  watch(control: Socket): void {
    this.control = control.once('close', () => void this.pollUntilExit(1));
  }

  addOutput(socket: Socket): void {
    this.outputs.add(socket);
    socket.once('close', () => {
      this.outputs.delete(socket);
      if (this.hasExited && this.outputs.size === 0) this.emit('close');
    });
  }

  private async pollUntilExit(firstMs: number): Promise<void> {
    for (let delayMs = firstMs; ; delayMs = Math.min(delayMs * 2, MAX_POLL_MS)) {
      await sleep(delayMs);
      if (this.hasExited || this.control?.destroyed === false) return;
      const status = await this.parent.command('reap', this.id).catch(() => KILLED);
      if (status) return this.exit(status);
    }
  }

  private exit({ code, signal }: ExitStatus): void {
    if (this.hasExited) return;
    this.hasExited = true;
    this.exitCode = code;
    const [name] = Object.entries(constants.signals).find(([, number]) => number === signal) ?? [null];
    this.signalCode = name as NodeJS.Signals | null;
    this.emit('exit');
    if (this.outputs.size === 0) this.emit('close');
  }
}

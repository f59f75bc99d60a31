// A process that is to be cloned: it starts as any other, is frozen, and from then on only forks.
import { subscribe } from 'node:diagnostics_channel';
import { readdirSync, readFileSync, writeSync } from 'node:fs';
import type { Worker } from 'node:worker_threads';
import { messageOf } from '../../../protocol/errors.js';
import type { Asked } from '../../../world/processes/channel.js';
import {
  PARENT_FLAGS,
  type CloneOrder,
  type FrozenCommands,
  type Notice,
  type Survey,
} from '../runtime/messages.js';
import { rebind, reconnect, reopen, takeUnread } from '../syscalls/descriptors.js';
import {
  becomeIndependent,
  exitAtOnce,
  fork,
  makeMemoryInheritable,
  readBlocking,
  reap,
  restartWith,
} from '../syscalls/fork.js';
import { loadLibc } from '../syscalls/libc.js';
import { aimNextChildAt, enter } from '../syscalls/namespaces.js';
import { preparePlatformThreads } from '../syscalls/platform-threads.js';
import { Unfit } from '../unfit.js';
import { openDescriptors, takeInventory, type Inventory } from './inventory.js';
import { real } from './real.js';

type Question = { name: keyof FrozenCommands; args: unknown[] };

const threadIds = () => readdirSync('/proc/self/task');

/**
 * Sees to it that Node runs with a parent's flags, which `NODE_OPTIONS` can't carry, and hides them from the
 * application. Tells whether it does. A channel to another process would not outlive a restart.
 */
export function ensureParentFlags(koffi: string): boolean {
  if (PARENT_FLAGS.every((flag, at) => process.execArgv[at] === flag)) {
    process.execArgv.splice(0, PARENT_FLAGS.length);
    return true;
  }
  if (process.env.NODE_CHANNEL_FD || process.send) return false;
  loadLibc(koffi);
  restartWith(PARENT_FLAGS);
  return true;
}

/**
 * Collects all garbage and shrinks the young generation, which only the inspector can ask for. A clone then has few
 * pages to allocate in, and no early collection, which would write to nearly every page that it shares.
 */
export async function compactHeap(): Promise<void> {
  if (!process.features.inspector) return;
  const session = new (await import('node:inspector/promises')).Session();
  session.connect();
  // The collection is a task that wakes no event loop by itself.
  const waker = real.setInterval(() => {}, 1);
  await session.post('HeapProfiler.collectGarbage');
  real.clearTimeout(waker);
  // Not from inside the inspector's own callback.
  await new Promise((resolve) => real.setImmediate(resolve));
  session.disconnect();
}

export class Parent {
  private readonly nodesThreads = threadIds();
  private readonly nodesDescriptors = openDescriptors();
  private readonly workers = new Set<Worker>();
  private readonly received = Buffer.alloc(2 ** 14);
  private inventory!: Inventory;
  private replacePlatformThreads!: () => void;
  private control = -1;
  private isClone = false;

  /** It must be made before any of the application's code runs, and after the thread pool has started. */
  constructor(
    private readonly koffi: string,
    private readonly hasFlags: boolean,
  ) {
    subscribe('worker_threads', (message) => {
      const { worker } = message as { worker: Worker };
      this.workers.add(worker.once('exit', () => this.workers.delete(worker)));
    });
  }

  /**
   * Answers the server on the socket `control` without ever letting the event loop turn, so that all clones begin in
   * the same state. It returns only in a clone.
   */
  freeze(control: number): void {
    this.control = control;
    this.nodesDescriptors.delete(control);
    loadLibc(this.koffi);
    this.send({ notice: { type: 'frozen' } satisfies Notice });
    for (let text = ''; ;) {
      const size = readBlocking(control, this.received);
      if (size === 0) exitAtOnce(1);
      const lines = (text + this.received.toString('latin1', 0, size)).split('\n');
      text = lines.pop() as string;
      for (const line of lines) {
        this.answer(JSON.parse(line) as Asked<Question>);
        if (this.isClone) return;
      }
    }
  }

  private answer({ id, question: { name, args } }: Asked<Question>): void {
    try {
      const [given] = args;
      let answer: unknown;
      if (name === 'survey') answer = this.survey();
      else if (name === 'clone') answer = this.clone(given as CloneOrder);
      else if (name === 'reap') answer = reap(given as number);
      if (!this.isClone) this.send({ id, answer });
    } catch (error) {
      this.send({ id, failure: messageOf(error) });
    }
  }

  private survey(): Survey {
    if (!this.hasFlags) throw new Unfit('has a channel to the process that started it');
    this.refuseThreads();
    const { connections } = (this.inventory = takeInventory(this.nodesDescriptors));
    const isControl = ({ fds }: Inventory['connections'][number]) => fds.includes(this.control);
    // Last, so that a clone can report any failure before it on its parent's.
    connections.sort((a, b) => Number(isControl(a)) - Number(isControl(b)));
    const survey = connections.map((each): Survey[number] => {
      const [fd = -1] = each.fds;
      if (isControl(each)) return { role: 'control' };
      if (fd <= 2) return { role: fd === 0 ? 'input' : 'output' };
      const { bytes, isEnded } = takeUnread(fd);
      return { role: 'other', unread: bytes.toString('base64'), isEnded };
    });
    this.replacePlatformThreads = preparePlatformThreads();
    makeMemoryInheritable();
    return survey;
  }

  private refuseThreads(): void {
    if (this.workers.size > 0) throw new Unfit('has a worker thread');
    const foreign = threadIds().filter((id) => !this.nodesThreads.includes(id));
    const names = new Set(foreign.map((id) => readFileSync(`/proc/self/task/${id}/comm`, 'utf8').trim()));
    if (foreign.length > 0)
      throw new Unfit(
        `has a native thread, as an addon or a module loader starts one (${foreign.length} named ${[...names].join(', ')})`,
      );
  }

  private clone({ entrance, socket }: CloneOrder): number {
    aimNextChildAt(entrance);
    const pid = fork();
    if (pid !== 0) return pid;
    this.isClone = true;
    try {
      const { files, bound, connections } = this.inventory;
      enter(entrance);
      files.forEach(reopen);
      bound.forEach(rebind);
      for (const each of connections) reconnect(each, socket);
      becomeIndependent();
      // The server sends one byte once it has restored the sessions of all connections.
      if (readBlocking(this.control, Buffer.alloc(1)) === 0) exitAtOnce(1);
      this.replacePlatformThreads();
    } catch (error) {
      try {
        this.send({ notice: { type: 'cloneFailed', cause: messageOf(error) } satisfies Notice });
      } finally {
        exitAtOnce(1);
      }
    }
    return 0;
  }

  private send(message: object): void {
    const bytes = Buffer.from(`${JSON.stringify(message)}\n`);
    for (let sent = 0; sent < bytes.length;) sent += writeSync(this.control, bytes, sent);
  }
}

import { Worker } from 'node:worker_threads';
import type { Settings } from '../../../config/settings.js';
import { messageOf } from '../../../protocol/errors.js';
import { parseExact } from '../../../protocol/json.js';
import { INFRASTRUCTURE, type Call, type Interruption } from '../call.js';
import { InstanceLost } from '../hosting.js';
import {
  unpack,
  weightOf,
  type FromWorker,
  type Method,
  type ToWorker,
  type WorkerSetup,
} from './messages.js';
import { currentTrace } from '../../audit/traces.js';

/** How long past a deadline a thread may stay deaf. */
const GRACE_MS = 1000;
/** A call that has kept its thread for this long is a reason to put new instances elsewhere. */
const BLOCKED_MS = 20;
const STOP_MS = 3000;

interface Pending {
  call: Call;
  sentAt: number;
  resolve(value: unknown): void;
  reject(error: Error): void;
}

/** One worker thread, as the server's own thread sees it. */
export class Thread {
  instances = 0;
  isReady = false;
  /** Rejects if the environment doesn't start. */
  readonly ready: Promise<void>;
  private readonly worker: Worker;
  private readonly exited: Promise<void>;
  private readonly running = new Int32Array(new SharedArrayBuffer(8));
  private readonly pending = new Map<number, Pending>();
  private lastId = 0;
  private lost?: InstanceLost;

  constructor(
    entry: URL,
    { variables, given, workerMemoryMb }: Settings,
    private readonly onLost: (thread: Thread, cause: string, error?: unknown) => void,
  ) {
    const workerData: WorkerSetup = { variables, given, running: this.running };
    const worker = new Worker(entry, {
      workerData,
      resourceLimits: { maxOldGenerationSizeMb: workerMemoryMb },
    });
    this.worker = worker;
    this.exited = new Promise((resolve) => worker.once('exit', () => resolve()));
    this.ready = new Promise((resolve, reject) => {
      const fail = (cause: string, error: Error = new Error(`A worker ${cause}.`)) => {
        reject(error);
        this.lose(cause, error);
      };
      worker.on('message', (message: FromWorker) => {
        if (message.type === 'unfit') fail('could not start', unpack(message.error));
        else if (message.type !== 'ready') this.receive(message);
        else {
          this.isReady = true;
          resolve();
        }
      });
      worker.on('error', (error: NodeJS.ErrnoException) => {
        const isFull = error?.code === 'ERR_WORKER_OUT_OF_MEMORY';
        fail(
          isFull ? 'ran out of memory (OPENENV_WORKER_MEMORY_MB)' : `crashed (${messageOf(error)})`,
          error,
        );
      });
      worker.on('exit', (code) => fail(`exited with code ${code}`));
    });
  }

  get isBlocked(): boolean {
    const current = this.current();
    return !this.isReady || (current !== undefined && performance.now() - current.sentAt > BLOCKED_MS);
  }

  call<Value>(call: Call, instance: number, method: Method, ...args: unknown[]): Promise<Value> {
    return new Promise((resolve, reject) => {
      if (this.lost) throw this.lost;
      const id = (this.lastId = (this.lastId % 2 ** 30) + 1);
      const caller = call.caller === INFRASTRUCTURE ? undefined : call.caller;
      this.send({
        type: 'call',
        id,
        instance,
        method,
        args,
        caller,
        reports: call.reporter !== undefined,
        recorded: call.tape?.recorded,
        trace: currentTrace(),
      });
      this.pending.set(id, { call, sentAt: performance.now(), resolve, reject });
      call.onAbort = ({ reason, message }: Interruption) => {
        this.send({ type: 'abort', id, reason, message });
        this.watch(id, call.deadline + GRACE_MS - performance.now());
      };
    });
  }

  /** Lets its providers shut down, for a short time. */
  async stop(): Promise<void> {
    this.lost ??= new InstanceLost('the server is shutting down');
    this.send({ type: 'stop' });
    const timer = setTimeout(() => void this.worker.terminate(), STOP_MS);
    await this.exited;
    clearTimeout(timer);
  }

  private current(): Pending | undefined {
    return this.pending.get(Atomics.load(this.running, 0));
  }

  /** Ends the thread if it has not answered an abort by then, unless it is starting or another call holds it within its own deadline. */
  private watch(id: number, delayMs: number): void {
    const look = () => {
      if (!this.pending.has(id)) return;
      const isExcused = !this.isReady || (this.current()?.call.deadline ?? 0) + GRACE_MS > performance.now();
      if (isExcused) this.watch(id, GRACE_MS / 4);
      else this.lose('was stopped, since a call kept it busy past its deadline');
    };
    // After the messages that wait, in case it was this thread that was held up.
    setTimeout(() => setImmediate(look), Math.max(0, delayMs)).unref();
  }

  private receive(message: Extract<FromWorker, { id: number }>): void {
    if (message.type === 'progress' || message.type === 'log')
      Atomics.sub(this.running, 1, weightOf(message));
    const pending = this.pending.get(message.id);
    if (!pending) return;
    const { reporter } = pending.call;
    if (message.type === 'progress')
      return reporter?.progress(message.progress, message.total, message.message);
    if (message.type === 'log') return reporter?.log(message.level, parseExact(message.json));
    this.pending.delete(message.id);
    const { tape } = pending.call;
    if (tape && message.effects) (tape.made ??= []).push(...message.effects);
    if (message.type === 'value') pending.resolve(message.value);
    else pending.reject(unpack(message.error));
  }

  private send(message: ToWorker): void {
    this.worker.postMessage(message);
  }

  private lose(cause: string, error?: unknown): void {
    if (this.lost) return;
    this.lost = new InstanceLost(
      `its worker thread ${cause}. A recorded episode can be resumed with fork_from.`,
    );
    void this.worker.terminate();
    this.onLost(this, cause, error);
    for (const pending of this.pending.values()) pending.reject(this.lost);
    this.pending.clear();
  }
}

import type { Settings } from '../../config/settings.js';
import { messageOf } from '../../protocol/errors.js';
import { parseExact } from '../../protocol/json.js';
import { ThreadChannel } from '../../world/processes/thread-channel.js';
import { INFRASTRUCTURE, type Call, type Interruption } from '../calls/call.js';
import { InstanceLost } from '../instances/hosting.js';
import {
  unpack,
  weightOf,
  type ContextCarrier,
  type FromWorker,
  type Method,
  type Report,
  type ToWorker,
  type WorkerSetup,
} from './messages.js';

/** How long past a deadline a thread may stay deaf. */
const GRACE_MS = 1000;
/** A call that has kept its thread for this long is a reason to put new instances elsewhere. */
const BLOCKED_MS = 20;
const STOP_MS = 3000;

interface Pending {
  call: Call;
  sentAt: number;
}

/** One worker thread, as the server's own thread sees it. */
export class Thread {
  instances = 0;
  isReady = false;
  /** Rejects if the environment doesn't start. */
  readonly ready: Promise<void>;
  private readonly channel: ThreadChannel<ToWorker, FromWorker, Report>;
  private readonly running = new Int32Array(new SharedArrayBuffer(8));
  private readonly pending = new Map<number, Pending>();

  constructor(
    entry: URL,
    { variables, given, workerMemoryMb }: Settings,
    private readonly carrier: ContextCarrier,
    private readonly onLost: (thread: Thread, cause: string, error?: unknown) => void,
  ) {
    const workerData: WorkerSetup = { variables, given, running: this.running };
    this.channel = new ThreadChannel(entry, {
      workerData,
      resourceLimits: { maxOldGenerationSizeMb: workerMemoryMb },
    });
    this.channel.onNotice = (report) => this.passOn(report);
    this.channel.onFailure = (error) => {
      const isFull = error?.code === 'ERR_WORKER_OUT_OF_MEMORY';
      this.lose(
        isFull ? 'ran out of memory (OPENENV_WORKER_MEMORY_MB)' : `crashed (${messageOf(error)})`,
        error,
      );
    };
    this.ready = this.start();
  }

  get isBlocked(): boolean {
    const current = this.current();
    return !this.isReady || (current !== undefined && performance.now() - current.sentAt > BLOCKED_MS);
  }

  async call(call: Call, instance: number, method: Method, args: unknown[]): Promise<unknown> {
    const { channel } = this;
    const id = channel.nextId();
    this.pending.set(id, { call, sentAt: performance.now() });
    call.onAbort = ({ reason, message }: Interruption) => {
      channel.tell({ type: 'abort', id, reason, message });
      this.watch(id, call.deadline + GRACE_MS - performance.now());
    };
    const message: ToWorker = {
      type: 'call',
      instance,
      method,
      args,
      caller: call.caller === INFRASTRUCTURE ? undefined : call.caller,
      reports: call.reporter !== undefined,
      recorded: call.effectLog?.recorded,
      context: this.carrier.capture(),
    };
    const { value, error, effects, isToolError } = await channel
      .ask(message, id)
      .finally(() => this.pending.delete(id));
    if (call.effectLog && effects) (call.effectLog.made ??= []).push(...effects);
    if (call.effectLog && isToolError) call.effectLog.isToolError = true;
    if (error) throw unpack(error);
    return value;
  }

  /** Lets its providers shut down, for a short time. */
  async stop(): Promise<void> {
    const close = () => this.channel.close(new InstanceLost('the server is shutting down'));
    const timer = setTimeout(() => void close(), STOP_MS);
    await this.channel.ask({ type: 'stop' }).catch(() => undefined);
    clearTimeout(timer);
    await close();
  }

  private async start(): Promise<void> {
    const { error } = await this.channel.ask({ type: 'start' });
    this.isReady = !error;
    if (!error) return;
    this.lose('could not start', unpack(error));
    throw unpack(error);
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

  private passOn(report: Report): void {
    Atomics.sub(this.running, 1, weightOf(report));
    const reporter = this.pending.get(report.id)?.call.reporter;
    if (report.type === 'progress') reporter?.progress(report.progress, report.total, report.message);
    else reporter?.log(report.level, parseExact(report.json));
  }

  private lose(cause: string, error?: unknown): void {
    if (this.channel.lost) return;
    void this.channel.close(
      new InstanceLost(`its worker thread ${cause}. A recorded episode can be resumed with fork_from.`),
    );
    this.onLost(this, cause, error);
  }
}

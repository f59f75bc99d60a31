import { isThenable, type Awaitable, type Caller, type LogLevel } from '../../authoring/hooks.js';
import { OpenEnvError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import type { EffectLog } from '../../world/effects/effect-log.js';
import type { CancelSignal } from './cancellation.js';

export const INFRASTRUCTURE: Caller = Object.freeze({
  kind: 'infrastructure',
  id: 'infrastructure',
  scopes: [],
});

/** Where a tool's progress and log messages go. */
export interface Reporter {
  progress(progress: number, total?: number, message?: string): void;
  log(level: LogLevel, data: unknown): void;
}

/** Why a call was aborted. It is the `reason` of the hook's signal. */
export class Interruption extends Error {
  constructor(
    readonly reason: 'timeout' | 'cancelled',
    message = 'The call was cancelled.',
  ) {
    super(message);
    this.name = reason === 'timeout' ? 'TimeoutError' : 'AbortError';
  }
}

export function cancelled(): OpenEnvError {
  return new OpenEnvError('refused', 'The call was cancelled.');
}

/** One run of an author's hook or tool. Its signal and timer are made only when needed: most calls need neither. */
export class Call {
  interruption?: Interruption;
  /** By `performance.now()`. It is set once the call has had to wait. */
  deadline = 0;
  /** For a host, which needs no signal to pass an abort on. */
  onAbort?: (interruption: Interruption) => void;
  /** A sentence that the caller must read if the deadline passes. */
  caveat?: string;
  private controller?: AbortController;
  private reject?: (error: Interruption) => void;

  constructor(
    readonly caller: Caller = INFRASTRUCTURE,
    readonly reporter?: Reporter,
    /** The effects of the step that this call is part of. */
    readonly effectLog?: EffectLog,
    /** Names the episode in the log. */
    readonly episode?: { logContext(): Fields },
  ) {}

  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.interruption) this.controller.abort(this.interruption);
    return this.controller.signal;
  }

  abort(interruption: Interruption): void {
    if (this.interruption) return;
    this.interruption = interruption;
    this.reject?.(interruption);
    this.onAbort?.(interruption);
    this.controller?.abort(interruption);
  }

  /** Gives `work`'s outcome, unless the deadline or an abort comes first. `signal` is the caller's, and aborts it. */
  within<T>(seconds: number, work: Awaitable<T>, signal?: CancelSignal): Awaitable<T> {
    if (!isThenable(work)) return work;
    this.deadline = performance.now() + seconds * 1000;
    const timer = setTimeout(() => {
      const message = `The call passed its deadline of ${seconds} s.`;
      this.abort(new Interruption('timeout', this.caveat ? `${message} ${this.caveat}` : message));
    }, seconds * 1000);
    const cancel = () => this.abort(new Interruption('cancelled'));
    signal?.addEventListener('abort', cancel);
    return new Promise<T>((resolve, reject) => {
      this.reject = reject;
      work.then(resolve, reject);
    }).finally(() => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', cancel);
    });
  }
}

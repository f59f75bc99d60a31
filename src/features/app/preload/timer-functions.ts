import timerModule from 'node:timers';
import promises from 'node:timers/promises';
import { promisify } from 'node:util';
import { MAX_TIMER_MS } from '../../../world/timers.js';
import { SHORT_TIMER_MS } from '../runtime/messages.js';
import { real } from './real.js';
import { Timeout, type Timers } from './timers.js';

/**
 * The long timers of these clients close idle connections, watch over them and renew locks. They start no work of the
 * application's, and on the clock they would cost every step new connections. So they run in real time.
 */
const CONNECTION_UPKEEP =
  /^node:|\/node_modules\/(pg|pg-pool|postgres|tarn|sequelize-pool|generic-pool|ioredis|iovalkey|@redis|bullmq\/dist\/\w+\/classes|nodemailer|undici)\//;

type Callback = (...args: unknown[]) => void;
type Handle = Timeout | NodeJS.Timeout;

/**
 * Replaces the functions that set and clear timers, as globals and in node:timers and node:timers/promises. Gives the
 * function by which a clone restarts its parent's timers of connection upkeep, which would otherwise all be overdue.
 */
export function takeOverTimers(timers: Timers, isParent: boolean): () => void {
  let upkeep: NodeJS.Timeout[] | undefined = isParent ? [] : undefined;
  const schedule = (
    called: (...args: never[]) => unknown,
    callback: Callback,
    delay: number | undefined,
    args: unknown[],
  ): Handle => {
    const isInterval = called === setInterval;
    const asked = Number(delay);
    const delayMs = asked >= 1 && asked <= MAX_TIMER_MS ? Math.trunc(asked) : 1;
    if (
      typeof callback !== 'function' ||
      (delayMs > SHORT_TIMER_MS && CONNECTION_UPKEEP.test(callerOf(called)))
    ) {
      const timer = (isInterval ? real.setInterval : real.setTimeout)(callback, delay, ...args);
      upkeep?.push(timer);
      return timer;
    }
    const run = function (this: unknown) {
      callback.apply(this, args);
    };
    return new Timeout(timers, run, delayMs, isInterval).refresh();
  };

  function setTimeout(callback: Callback, delay?: number, ...args: unknown[]): Handle {
    return schedule(setTimeout, callback, delay, args);
  }

  function setInterval(callback: Callback, delay?: number, ...args: unknown[]): Handle {
    return schedule(setInterval, callback, delay, args);
  }

  function clearTimeout(handle?: Handle | number | string): void {
    const own = typeof handle === 'object' ? handle : timers.find(Number(handle));
    if (own instanceof Timeout) own.close();
    else real.clearTimeout(handle as NodeJS.Timeout);
  }

  const realSleep = promises.setTimeout;
  function sleep<T>(
    delay?: number,
    value?: T,
    options: { signal?: AbortSignal; ref?: boolean } = {},
  ): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const { signal, ref = true } = options;
      const abort = () => {
        clearTimeout(timer);
        // For Node's own AbortError.
        realSleep(0, value, options).catch(reject);
      };
      const done = () => {
        signal?.removeEventListener('abort', abort);
        resolve(value as T);
      };
      const timer = setTimeout(done, delay);
      if (!ref) timer.unref();
      if (signal?.aborted) abort();
      else signal?.addEventListener('abort', abort, { once: true });
    });
  }

  async function* every<T>(...args: Parameters<typeof sleep<T>>): AsyncGenerator<T> {
    for (;;) yield await sleep(...args);
  }

  Object.defineProperty(setTimeout, promisify.custom, { value: sleep });
  for (const holder of [globalThis, timerModule])
    Object.assign(holder, { setTimeout, setInterval, clearTimeout, clearInterval: clearTimeout });
  Object.assign(promises, { setTimeout: sleep, setInterval: every });
  promises.scheduler.wait = (delay, options) => sleep(delay, undefined, options);
  return () => {
    // A refresh would bring back one that has fired.
    for (const timer of upkeep ?? []) if (!(timer as { _destroyed?: boolean })._destroyed) timer.refresh();
    upkeep = undefined;
  };
}

/** The file from which `called` was called. */
function callerOf(called: (...args: never[]) => unknown): string {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is only put back
  const { stackTraceLimit, prepareStackTrace } = Error;
  const holder: { stack?: string } = {};
  Error.stackTraceLimit = 1;
  Error.prepareStackTrace = (_, [site]) => site?.getFileName() ?? '';
  Error.captureStackTrace(holder, called);
  const { stack = '' } = holder;
  Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  return stack;
}

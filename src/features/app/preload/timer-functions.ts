import timerModule from 'node:timers';
import promises from 'node:timers/promises';
import { promisify } from 'node:util';
import { MAX_TIMER_MS } from '../../../world/timers.js';
import type { Activity } from './activity.js';
import { real } from './real.js';
import type { EpisodeTimers } from './timers.js';

const MIN_CLOCK_MS = 1000;
/** These time their connections and locks, which live in real time. On the clock, every step would cost new connections. */
const DRIVER =
  /^node:|\/node_modules\/(pg|pg-pool|postgres|tarn|sequelize-pool|generic-pool|ioredis|iovalkey|@redis|bullmq|nodemailer|undici|thread-stream|sonic-boom)\//;

type Callback = (...args: unknown[]) => void;

/** Replaces `setTimeout` and `setInterval`, as globals and in node:timers and node:timers/promises. */
export function takeOverTimers(timers: EpisodeTimers, activity: Activity): void {
  const schedule = (
    callback: Callback,
    delay: unknown,
    args: unknown[],
    isInterval: boolean,
    site: string,
  ) => {
    const delayMs = Number(delay);
    const isOwn = typeof callback === 'function' && !DRIVER.test(site);
    if (isOwn && delayMs >= MIN_CLOCK_MS && delayMs <= MAX_TIMER_MS) {
      const run = function (this: unknown) {
        callback.apply(this, args);
      };
      return timers.set(run, Math.trunc(delayMs), isInterval, site);
    }
    const timer = (isInterval ? real.setInterval : real.setTimeout)(callback, delay as number, ...args);
    if (isOwn && !isInterval) activity.awaitTimer(timer, site);
    return timer;
  };

  function setTimeout(callback: Callback, delay?: number, ...args: unknown[]): NodeJS.Timeout {
    return schedule(callback, delay, args, false, callerOf(setTimeout));
  }

  function setInterval(callback: Callback, delay?: number, ...args: unknown[]): NodeJS.Timeout {
    return schedule(callback, delay, args, true, callerOf(setInterval));
  }

  const realSleep = promises.setTimeout;
  function sleep<T>(
    delay?: number,
    value?: T,
    options: { signal?: AbortSignal; ref?: boolean } = {},
  ): Promise<T> {
    const site = callerOf(sleep);
    return new Promise<T>((resolve, reject) => {
      const { signal, ref = true } = options;
      const abort = () => {
        real.clearTimeout(timer);
        // For Node's own AbortError.
        realSleep(0, value, options).catch(reject);
      };
      const done = () => (signal?.removeEventListener('abort', abort), resolve(value as T));
      const timer = schedule(done, delay, [], false, site);
      if (!ref) timer.unref();
      if (signal?.aborted) abort();
      else signal?.addEventListener('abort', abort, { once: true });
    });
  }

  async function* every<T>(...args: Parameters<typeof sleep<T>>): AsyncGenerator<T> {
    for (;;) yield await sleep(...args);
  }

  Object.defineProperty(setTimeout, promisify.custom, { value: sleep });
  for (const holder of [globalThis, timerModule]) Object.assign(holder, { setTimeout, setInterval });
  Object.assign(promises, { setTimeout: sleep, setInterval: every });
}

/** The file and place from which `called` was called. */
function callerOf(called: (...args: never[]) => unknown): string {
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is only put back
  const { stackTraceLimit, prepareStackTrace } = Error;
  const holder: { stack?: string } = {};
  Error.stackTraceLimit = 1;
  Error.prepareStackTrace = (_, [site]) =>
    `${site?.getFileName()}:${site?.getLineNumber()}:${site?.getColumnNumber()}`;
  Error.captureStackTrace(holder, called);
  const { stack = '' } = holder;
  Object.assign(Error, { stackTraceLimit, prepareStackTrace });
  return stack;
}

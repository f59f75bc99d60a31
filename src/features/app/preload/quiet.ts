import { createHook } from 'node:async_hooks';
import { access } from 'node:fs';
import { real } from './real.js';

/** With one thread, a job of ours ends only after all that were queued before it, such as a password's hash. */
export function useOneThread(): void {
  process.env.UV_THREADPOOL_SIZE = '1';
  access('/', () => {});
  delete process.env.UV_THREADPOOL_SIZE;
}

let isOurs = false;

/** What a function of ours begins is no work of the application's. */
const ours = (job: () => void) => () => {
  isOurs = true;
  job();
  isOurs = false;
};

/**
 * Resolves once the thread pool is empty and a whole turn of the event loop has begun nothing new. The process may
 * still wait for a reply from outside, of which the server knows.
 */
export function quiet(): Promise<void> {
  let hasBegun = false;
  const hook = createHook({ init: () => void (hasBegun ||= !isOurs) });

  // With callbacks, since a promise of ours would look like work of the application's.
  return new Promise((resolve) => {
    const probe = () => {
      hasBegun = false;
      access(
        '/',
        ours(() => real.setImmediate(judge)),
      );
    };
    const judge = ours(() => {
      if (hasBegun) return probe();
      hook.disable();
      resolve();
    });
    hook.enable();
    ours(probe)();
  });
}

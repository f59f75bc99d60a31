import type { Ending } from '../runtime/messages.js';
import { wrap } from './real.js';

const STOP_SIGNALS = new Set<unknown>(['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGQUIT']);
const FATAL_SIGNALS = new Set<unknown>(['SIGKILL', 9, 'SIGABRT', 6, 'SIGSEGV', 11]);

/** Tells why the process ends. An exit code can't, since a handler of SIGTERM may exit with any. */
export function watchEndings(tell: (cause: Ending) => void): void {
  process.on('exit', () => tell('itself'));
  wrap(process, 'kill', (kill, [pid, signal = 'SIGTERM']) => {
    if (Number(pid) === process.pid && (STOP_SIGNALS.has(signal) || FATAL_SIGNALS.has(signal)))
      tell('itself');
    return kill(pid, signal);
  });
  wrap(process, 'abort', (abort) => {
    tell('itself');
    return abort();
  });
  // Not a listener of our own, which would keep the signal from ending the process.
  wrap(process, 'emit', (emit, args) => {
    if (STOP_SIGNALS.has(args[0])) tell('signal');
    return emit(...args);
  });
}

import type { Ending } from '../runtime/messages.js';
import { wrap } from './real.js';

const STOP_SIGNALS = new Set<unknown>(['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGQUIT']);

/** Tells why the process ends. An exit code can't, since a handler of SIGTERM may exit with any. */
export function watchEndings(tell: (cause: Ending) => void): void {
  process.on('exit', () => tell('itself'));
  wrap(process, 'kill', (kill, [pid, signal = 'SIGTERM']) => {
    if (Number(pid) === process.pid && (STOP_SIGNALS.has(signal) || signal === 'SIGKILL' || signal === 9))
      tell('itself');
    return kill(pid, signal);
  });
  // Not a listener of our own, which would keep the signal from ending the process.
  wrap(process, 'emit', (emit, args) => {
    if (STOP_SIGNALS.has(args[0])) tell('signal');
    return emit(...args);
  });
}

import { fromEvent, isObservable, lastValueFrom, takeUntil } from 'rxjs';
import type { Call } from '../calls/call.js';

/** An Observable's last value, or any other value as it is. It is unsubscribed when the call is given up. */
export function lastOf(value: unknown, call: Call): unknown {
  if (!isObservable(value)) return value;
  if (call.interruption) throw call.interruption;
  return lastValueFrom(value.pipe(takeUntil(fromEvent(call.signal, 'abort'))), { defaultValue: undefined });
}

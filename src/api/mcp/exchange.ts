import type { Awaitable, LogLevel } from '../../authoring/hooks.js';
import type { Reporter } from '../../engine/calls/call.js';
import type { CancelSignal } from '../../engine/calls/cancellation.js';
import type { Fields } from '../../protocol/wire.js';
import type { NotificationBudget } from './notification-budget.js';

/** What a handler can do on its own request's stream. */
export interface Exchange {
  budget: NotificationBudget;
  signal: CancelSignal;
  progressToken?: string | number;
  notify(notification: { method: string; params: Fields }): Awaitable<void>;
  log(level: LogLevel, data: unknown): Awaitable<void>;
}

export function reporterOf(exchange: Exchange): Reporter {
  // A client that has gone is no fault of the tool's.
  const send = (sending: () => Awaitable<void>) => void (async () => sending())().catch(() => undefined);
  return {
    progress(progress, total, message) {
      const { progressToken } = exchange;
      if (progressToken === undefined || !exchange.budget.admits(message)) return;
      send(() =>
        exchange.notify({
          method: 'notifications/progress',
          params: { progressToken, progress, total, message },
        }),
      );
    },
    log(level, data) {
      if (exchange.budget.admits(data)) send(() => exchange.log(level, data));
    },
  };
}

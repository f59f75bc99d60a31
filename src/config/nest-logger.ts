import type { LoggerService } from '@nestjs/common';
import type { Log } from './log.js';
import { messageOf } from '../protocol/errors.js';

/** Sends Nest's log, and that of the author's providers, to ours. Nest's own notes on routes are for debugging. */
export function nestLogger({ logger }: Log): LoggerService {
  const at =
    (level: 'debug' | 'info' | 'warn' | 'error') =>
    (message: unknown, ...rest: unknown[]) => {
      const context = rest.at(-1);
      const routine =
        level === 'info' && /^(Nest\w+|Router\w+|Routes\w+|WebSocketsController)$/.test(String(context));
      logger[routine ? 'debug' : level](
        { context, details: rest.length > 1 ? rest.slice(0, -1) : undefined },
        messageOf(message),
      );
    };
  return {
    log: at('info'),
    warn: at('warn'),
    error: at('error'),
    fatal: at('error'),
    debug: at('debug'),
    verbose: at('debug'),
  };
}

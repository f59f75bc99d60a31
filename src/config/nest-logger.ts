import type { LoggerService } from '@nestjs/common';
import type { Log } from './log.js';
import { messageOf } from '../protocol/errors.js';
import { isFields } from '../protocol/wire.js';

/**
 * Sends Nest's log, and that of the author's providers, to ours. Nest's own notes on routes are for debugging.
 * A message may be `{ msg, ...fields }`, as for pino.
 */
export function nestLogger({ logger }: Log): LoggerService {
  const at =
    (level: 'debug' | 'info' | 'warn' | 'error') =>
    (message: unknown, ...rest: unknown[]) => {
      const context = rest.at(-1);
      const routine =
        level === 'info' && /^(Nest\w+|Router\w+|Routes\w+|WebSocketsController)$/.test(String(context));
      const { msg = message, ...fields } = isFields(message) && 'msg' in message ? message : {};
      logger[routine ? 'debug' : level](
        { ...fields, context, details: rest.length > 1 ? rest.slice(0, -1) : undefined },
        messageOf(msg),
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

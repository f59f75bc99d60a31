import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import { inspect } from 'node:util';
import { destination, pino, type DestinationStream, type Logger } from 'pino';
import type pretty from 'pino-pretty';
import { caveats, messageOf, OpenEnvError, type FailureKind } from '../protocol/errors.js';
import type { Fields } from '../protocol/wire.js';
import type { Settings } from './settings.js';

/** Matches the id in a message made by `Log.hide`. */
export const ERROR_ID = /\(error id: [\da-f]{12}\)/g;

/** A hidden exception's message has an id that differs each time, so equal failures would look unlike. */
export const withoutErrorId = (text: string): string => text.replace(ERROR_ID, '').trim();

/** The key, in a log's context, of a function that takes secrets out of text. */
export const SCRUB = Symbol('scrub');

export type LogContext = Fields & { [SCRUB]?: (text: string) => string };

// An episode's clock stands in for `Date.now` and replaces `Date`, but leaves this first constructor alone.
const RealDate = Date;
const realNow = () => new RealDate().getTime();

/** Stands for an unexpected exception that has been logged. */
export class HiddenError extends OpenEnvError {
  // Not a `cause`, which a log would print again without scrubbing it.
  readonly #exception: unknown;

  constructor(
    kind: FailureKind,
    message: string,
    publicMessage: string,
    exception: unknown,
    /** Whether a tool or a validator threw it, which fails only that call. */
    readonly isOfTool: boolean,
  ) {
    super(kind, message, { publicMessage });
    this.#exception = exception;
  }

  get exception(): unknown {
    return this.#exception;
  }
}

/** One server's log, on standard error. */
export class Log {
  /** The tests replace this, to read the log of a server in their own process. */
  static openDestination = (format: string): DestinationStream => {
    if (format !== 'pretty') return destination({ fd: 2, sync: true });
    const prettify = createRequire(import.meta.url)('pino-pretty') as typeof pretty;
    return prettify({ destination: 2, sync: true, ignore: 'replica' });
  };

  readonly logger: Logger;

  constructor({ logLevel, logFormat, replica }: Settings) {
    this.logger = pino(
      {
        level: logLevel,
        base: { replica },
        timestamp: () => `,"time":${realNow()}`,
        formatters: { level: (level) => ({ level }) },
      },
      Log.openDestination(logFormat),
    );
  }

  /** Notes a failure that a caller was told of, at the error's own level. */
  refusal({ kind, logLevel }: OpenEnvError, context?: Fields): void {
    this.logger[logLevel]({ ...context, kind }, 'request refused');
  }

  /** Logs an unexpected exception under a new id, and gives an error whose public message has only that id. */
  hide(
    error: unknown,
    what: string,
    context: LogContext = {},
    { kind = 'execution', isOfTool = false }: { kind?: FailureKind; isOfTool?: boolean } = {},
  ): HiddenError {
    const id = randomBytes(6).toString('hex');
    const write = (err: unknown) => this.logger.error({ ...context, error_id: id, err }, `${what} failed`);
    const scrub = context[SCRUB];
    try {
      // Whole strings, since half of a secret would not be found.
      write(scrub ? scrub(inspect(error, { maxStringLength: null, breakLength: Infinity })) : error);
    } catch {
      // pino marks an error as it reads it, which fails where that or its cause is frozen.
      write(inspect(error));
    }
    const caveat = caveats.get(error as object);
    const message = `${what} failed: ${messageOf(error)} (error id: ${id})`;
    const publicMessage = `${what} failed unexpectedly (error id: ${id})${caveat ? `. ${caveat}` : ''}`;
    return new HiddenError(kind, message, publicMessage, error, isOfTool);
  }
}

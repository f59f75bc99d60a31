import type { Caller } from '../../authoring/hooks.js';
import type { LogContext } from '../../config/log.js';
import type { Fields } from '../../protocol/wire.js';
import type { Recording } from './recording.js';
import type { Outcome } from './replies.js';
import type { Request } from './request.js';

/** As much of an `Episode` as an observer needs. */
export interface ObservedEpisode {
  readonly actor?: Caller;
  readonly recording?: Recording;
  /** An observer sets this to keep secrets out of the episode's log. */
  scrub?: (text: string) => string;
  logContext(request?: Request): LogContext;
}

export interface ObservedCall {
  name: string;
  request: Request;
  /** By `performance.now()`. */
  startedAt: number;
  /** These two are absent where the call was turned down before it reached an episode. */
  arguments?: Fields;
  episode?: ObservedEpisode;
}

/** Stands around every tool call, whichever door it comes by. */
export interface Observer {
  readonly isOn: boolean;
  onEpisode?(episode: ObservedEpisode): void;
  watch(call: ObservedCall, run: () => Promise<Outcome>): Promise<Outcome>;
}

/** One environment's observers, the outermost first. */
export class Observers {
  readonly all: Observer[] = [];
  /** A refusal passes `refused` several times on its way out. */
  private readonly seen = new WeakSet<Error>();

  get areOn(): boolean {
    return this.all.some(({ isOn }) => isOn);
  }

  watch(call: ObservedCall, run: () => Promise<Outcome>): Promise<Outcome> {
    const watched = this.all.reduceRight(
      (inner, each) => (each.isOn ? () => each.watch(call, inner) : inner),
      run,
    );
    return watched().catch((error: unknown) => {
      if (error instanceof Error) this.seen.add(error);
      throw error;
    });
  }

  /** For a call that may have been turned down before it reached an episode. It throws `error` again. */
  refused(name: string, request: Request, error: unknown): never {
    if (this.areOn && error instanceof Error && !this.seen.has(error)) {
      this.seen.add(error);
      this.watch({ name, request, startedAt: performance.now() }, () => Promise.reject(error)).catch(
        () => undefined,
      );
    }
    throw error;
  }
}

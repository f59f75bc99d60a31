import { Injectable, Logger, type OnModuleDestroy } from '@nestjs/common';
import { messageOf } from '../../protocol/errors.js';
import { simulatedFrame } from '../world.js';
import { requireSeconds } from './episode-time.js';
import { MAX_TIMER_MS } from '../timers.js';

const episodeTime = () => simulatedFrame()?.world.time;

/** The time. It is the calling episode's in simulation, where the environment has a `clock`, and otherwise the real one. */
@Injectable()
export class Clock implements OnModuleDestroy {
  readonly #cancels = new Set<() => void>();

  now(): Date {
    return new Date(episodeTime()?.nowMs ?? Date.now());
  }

  /** Runs `handler` once that time has passed, and gives a function that cancels it. It does not outlive the process. */
  after(seconds: number, handler: () => unknown): () => void {
    requireSeconds(seconds);
    return episodeTime()?.after(seconds, handler) ?? this.#afterRealTime(seconds * 1000, handler);
  }

  /** Moves the episode's time on, and runs the handlers that it passes. The real time can't be moved. */
  async advance(seconds: number): Promise<void> {
    requireSeconds(seconds);
    const time = episodeTime();
    if (!time)
      throw new Error('clock.advance works only in an episode of an environment that has the clock option.');
    await time.advance(seconds);
  }

  onModuleDestroy(): void {
    for (const cancel of this.#cancels) cancel();
  }

  #afterRealTime(delayMs: number, handler: () => unknown): () => void {
    let timer: NodeJS.Timeout;
    const cancel = () => {
      clearTimeout(timer);
      this.#cancels.delete(cancel);
    };
    const run = async () => {
      cancel();
      await handler();
    };
    const wait = (leftMs: number) => {
      const next = () => (leftMs > MAX_TIMER_MS ? wait(leftMs - MAX_TIMER_MS) : void run().catch(report));
      timer = setTimeout(next, Math.min(leftMs, MAX_TIMER_MS));
    };
    wait(delayMs);
    this.#cancels.add(cancel);
    return cancel;
  }
}

function report(error: unknown): void {
  new Logger('Clock').error(
    `A handler failed: ${messageOf(error)}`,
    (error as Partial<Error> | undefined)?.stack,
  );
}

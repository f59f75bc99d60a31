import type { Span } from '../authoring/changes/circumstances.js';
import { withoutErrorId } from '../config/log.js';
import type { LocalTrainer } from '../engine/sessions/local-trainer.js';
import { messageOf } from '../protocol/errors.js';
import type { Change } from '../protocol/replies.js';
import { addRewards } from '../protocol/rewards.js';
import type { CallToolObservation, Fields, ResetOptions } from '../protocol/wire.js';
import { filledIn, nameOf, type Move } from './moves.js';

/** A move as it was sent, with each `$result` filled in. */
export interface Taken extends Move {
  wasRefused: boolean;
  /** What a call that was refused was told. */
  refusal?: string;
  /** What a call that succeeded gave. */
  result?: unknown;
}

/** The changes at some point of an episode, and the time in which they were brought about. */
export interface Snapshot extends Span {
  changes: Change[];
  /** The move that was made in that time, if any was. */
  move?: Taken;
}

export interface Play {
  taken: Taken[];
  /** Each step's, with that of the closing `finish`. */
  rewards: number[];
  total: number;
  /** Why calls were refused, or could not be made, and which calls should have failed. */
  refusals: string[];
  /** Whether the environment ended it, and no limit or `finish`. */
  isTerminated: boolean;
  /** Undefined where no resource reports any. */
  changes?: Change[];
  span: Span;
  /** With `traces`, one for each call, one for the clock's move before it, and one at the end. With `afterS`, one more. */
  trace: Snapshot[];
  /** What the reset gave. */
  observation?: unknown;
  /** Set where the episode broke, which is no reward of 0. */
  error?: string;
}

export interface PlayOptions {
  traces?: boolean;
  /** How long the clock moves on before the first step, and after the last. */
  lateS?: number;
  afterS?: number;
  skipsKeys?: boolean;
}

/** One episode of given moves, and the record of it. */
export class PlayedEpisode {
  readonly play: Play = {
    taken: [],
    rewards: [],
    total: 0,
    refusals: [],
    isTerminated: false,
    span: { startMs: 0, endMs: 0 },
    trace: [],
  };
  private readonly results: unknown[] = [];
  private isOver = false;

  constructor(
    readonly trainer: LocalTrainer,
    private readonly options: PlayOptions,
    private readonly hasSteppingClock: boolean,
  ) {}

  async run(reset: ResetOptions, moves: Move[]): Promise<void> {
    const { trainer, play } = this;
    const { traces, lateS = 0, afterS = 0, skipsKeys } = this.options;
    // The metadata has ids that differ by design.
    play.observation = { ...(await trainer.reset(reset)).observation, metadata: undefined };
    play.span.startMs = await trainer.now();
    if (skipsKeys) await trainer.skipKeys();
    if (lateS > 0) await trainer.wait(lateS);
    play.span.endMs = await trainer.now();
    for (const move of moves) await this.make(move);
    if (!this.isOver) await this.step({ type: 'finish' });
    play.changes = await trainer.changes();
    const last = await this.snapshot(play.changes);
    if (traces) play.trace.push(last);
    if (afterS === 0) return;
    await trainer.wait(afterS);
    play.trace.push(await this.snapshot(await trainer.changes()));
  }

  private async make({ action: written, place, fails, alternatives = [], idleS = 0 }: Move): Promise<void> {
    const { play, trainer } = this;
    const complain = (cause: string) =>
      void play.refusals.push(`${nameOf(written, place)}: ${withoutErrorId(cause)}`);
    if (this.isOver) return complain('the episode had ended');
    if (idleS > 0) await trainer.wait(idleS);
    if (this.options.traces && this.hasSteppingClock) {
      await trainer.tickAhead();
      play.trace.push(await this.snapshot(await trainer.changes()));
    }
    const attempts = [written, ...alternatives];
    for (const [at, attempt] of attempts.entries()) {
      const action = filledIn(attempt, this.results, complain);
      if (!action) return;
      const { error, result } = await this.step(action);
      if (error && at < attempts.length - 1 && !this.isOver) continue;
      const move: Taken = {
        action,
        place,
        fails,
        wasRefused: error !== undefined,
        refusal: error && withoutErrorId(error.message),
        result,
      };
      play.taken.push(move);
      if (place !== undefined) this.results[place] = result;
      if (this.options.traces) play.trace.push({ ...(await this.snapshot(await trainer.changes())), move });
      if (fails && !error) complain('it has fails: true, but it succeeds');
      // A tool that is missing or broken proves no refusal.
      if (error && (!fails || error.isFault)) complain(error.message);
      return;
    }
  }

  private async step(
    action: Fields,
  ): Promise<{ result?: unknown; error?: { message: string; isFault?: boolean } }> {
    const { play, trainer } = this;
    try {
      const { observation, reward, done, metadata } = await trainer.step(action);
      const { error, result } = observation as Partial<CallToolObservation>;
      play.rewards.push(reward ?? 0);
      play.total = addRewards(play.total, reward ?? 0);
      play.isTerminated = metadata.end_reason === 'terminated';
      this.isOver = done;
      if (!error?.message) return { result: 'tool_name' in action ? result?.data : observation };
      const isBroken =
        withoutErrorId(error.message) !== error.message.trim() || metadata.end_reason === 'crashed';
      return {
        error: {
          message: error.message,
          isFault: isBroken || !/^(execution_error|invalid_args)$/.test(error.error_type),
        },
      };
    } catch (error) {
      // A refused action is no step, and the episode goes on.
      if ((await trainer.state()).episode?.done) throw error;
      return { error: { message: messageOf(error) } };
    }
  }

  private async snapshot(changes: Change[] = []): Promise<Snapshot> {
    const { span } = this.play;
    const startMs = span.endMs;
    span.endMs = await this.trainer.now();
    return { changes, startMs, endMs: span.endMs };
  }
}

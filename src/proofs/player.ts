import pLimit from 'p-limit';
import { valueAt } from '../authoring/schemas/schema.js';
import { LocalTrainer } from '../engine/sessions/local-trainer.js';
import type { SessionPool } from '../engine/sessions/session-pool.js';
import { clip, messageOf, quote } from '../protocol/errors.js';
import { toJson } from '../protocol/json.js';
import type { Change } from '../protocol/replies.js';
import { addRewards } from '../protocol/rewards.js';
import {
  isFields,
  mapFields,
  type CallToolObservation,
  type Fields,
  type ResetOptions,
} from '../protocol/wire.js';
import { withoutErrorId } from '../config/log.js';

const MAX_AT_ONCE = 4;

/** An action, and its place in the solution that it came from, which is what `$result` counts by. */
export interface Move {
  action: Fields;
  place?: number;
}

export interface Play {
  /** As they were sent, with each `$result` filled in. */
  taken: Move[];
  /** Each step's, with that of the closing `finish`. */
  rewards: number[];
  total: number;
  /** Why calls were refused, or could not be made. */
  refusals: string[];
  /** Whether the environment ended it, and no limit or `finish`. */
  isTerminated: boolean;
  /** Undefined where no resource reports any. */
  changes?: Change[];
  /** With `traces`, the moves after which the changes were other than before. */
  writes: Move[];
  /** With `keepsReplies`, what the reset and each call that succeeded gave. */
  replies?: { reset: unknown; calls: unknown[] };
  /** Set where the episode broke, which is no reward of 0. */
  error?: string;
}

/** Plays given actions, for `check` and `tasks build`. */
export class Player {
  private isStopped = false;

  /** `showProgress` gives the function that ends its display. */
  constructor(
    readonly pool: SessionPool,
    private readonly showProgress: (describe: () => string) => () => void,
  ) {}

  /** Runs `job` for each item, side by side, and shows how far it has come. The results keep their order. */
  async each<Item, Result>(
    title: string,
    items: Item[],
    job: (item: Item) => Promise<Result>,
  ): Promise<Result[]> {
    let done = 0;
    const hideProgress = this.showProgress(() => `${title}: ${done} of ${items.length}`);
    const limit = pLimit(Math.min(MAX_AT_ONCE, this.pool.served.scopes.worlds.capacity));
    const run = async (item: Item) => {
      // Episodes that never wait would keep signals and the progress waiting.
      await new Promise(setImmediate);
      if (this.isStopped) throw new Error('It was interrupted.');
      return job(item).finally(() => done++);
    };
    return limit.map(items, run).finally(hideProgress);
  }

  stop(): void {
    this.isStopped = true;
  }

  async play(
    reset: ResetOptions,
    moves: Move[],
    { traces = false, keepsReplies = false, lateS = 0 } = {},
  ): Promise<Play> {
    const trainer = new LocalTrainer(this.pool);
    const play: Play = { taken: [], rewards: [], total: 0, refusals: [], isTerminated: false, writes: [] };
    const results: unknown[] = [];
    const step = async (action: Fields) => {
      const { observation, reward, done, metadata } = await trainer.step(action);
      play.rewards.push(reward ?? 0);
      play.total = addRewards(play.total, reward ?? 0);
      play.isTerminated = metadata.end_reason === 'terminated';
      return { observation: observation as Partial<CallToolObservation>, done };
    };
    try {
      const { observation: first } = await trainer.reset(reset);
      // The metadata has ids that differ by design.
      if (keepsReplies) play.replies = { reset: { ...first, metadata: undefined }, calls: results };
      if (lateS > 0) await trainer.wait(lateS);
      let [isOver, before] = [false, '[]'];
      for (const { action: written, place } of moves) {
        const refuse = (cause: string) =>
          play.refusals.push(`${nameOf(written, place)}: ${withoutErrorId(cause)}`);
        if (isOver) refuse('the episode had ended');
        const action = isOver ? undefined : filledIn(written, results, refuse);
        if (!action) continue;
        const { observation, done } = await step(action).catch(async (error: unknown) => {
          // A refused action is no step, and the episode goes on.
          if ((await trainer.state()).episode?.done) throw error;
          return {
            observation: { error: { message: messageOf(error) } } as Partial<CallToolObservation>,
            done: false,
          };
        });
        isOver = done;
        play.taken.push({ action, place });
        if (observation.error?.message) refuse(observation.error.message);
        else if (place !== undefined)
          results[place] = 'tool_name' in action ? observation.result?.data : observation;
        const now = traces ? toJson((await trainer.changes()) ?? []) : before;
        if (now !== before) play.writes.push({ action, place });
        before = now;
      }
      if (!isOver) await step({ type: 'finish' });
      play.changes = await trainer.changes();
    } catch (error) {
      play.error = withoutErrorId(messageOf(error));
    }
    await trainer.close();
    return play;
  }
}

/** A solution is a list of `{ tool_name, arguments }`, or of whatever else `step` takes. */
export function movesOf(solution: unknown): Move[] {
  if (!Array.isArray(solution) || !solution.every(isFields))
    throw new TypeError('expected a list of actions, such as { tool_name, arguments }');
  return solution.map((action, place) => ({ action, place }));
}

export function describeMoves(moves: Move[]): string {
  const texts = moves.map(({ action }) =>
    typeof action.tool_name === 'string'
      ? `${action.tool_name} ${toJson(action.arguments ?? {})}`
      : toJson(action),
  );
  return texts.map((text) => clip(text, 300)).join(', ');
}

function nameOf({ tool_name }: Fields, place?: number): string {
  return `call ${place ?? 'added'}${typeof tool_name === 'string' ? ` (${tool_name})` : ''}`;
}

function filledIn(action: Fields, results: unknown[], refuse: (cause: string) => void): Fields | undefined {
  let isWhole = true;
  const fill = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(fill);
    if (!isFields(value) || value instanceof Date) return value;
    if (!('$result' in value)) return mapFields(value, fill);
    const found = valueAt(results, String(value.$result).split('.'));
    if (found === undefined) refuse(`no earlier result has ${quote(String(value.$result))}`);
    isWhole &&= found !== undefined;
    return found;
  };
  const filled = fill(action) as Fields;
  return isWhole ? filled : undefined;
}

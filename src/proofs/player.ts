import pLimit from 'p-limit';
import { withoutErrorId } from '../config/log.js';
import { LocalTrainer } from '../engine/sessions/local-trainer.js';
import type { SessionPool } from '../engine/sessions/session-pool.js';
import { messageOf } from '../protocol/errors.js';
import type { ResetOptions } from '../protocol/wire.js';
import type { TableKeys } from '../world/world.js';
import type { Move } from './moves.js';
import { PlayedEpisode, type Play, type PlayOptions } from './play.js';

const MAX_AT_ONCE = 4;

/** Plays given actions, for `check` and `tasks build`. */
export class Player {
  /** How many it has played. */
  episodes = 0;
  private readonly stopping = new AbortController();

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
      this.stopped.throwIfAborted();
      return job(item).finally(() => done++);
    };
    return limit.map(items, run).finally(hideProgress);
  }

  stop(): void {
    this.stopping.abort(new Error('It was interrupted.'));
  }

  get stopped(): AbortSignal {
    return this.stopping.signal;
  }

  get stepS(): number {
    return this.pool.served.scopes.worlds.clock?.stepS ?? 0;
  }

  get maxSteps(): number {
    return this.pool.served.definition.maxSteps ?? Infinity;
  }

  keysOf(table: string): TableKeys | undefined {
    return this.pool.served.scopes.worlds.resources.map((resource) => resource.keysOf?.(table)).find(Boolean);
  }

  async play(reset: ResetOptions, moves: Move[], options: PlayOptions = {}): Promise<Play> {
    const episode = new PlayedEpisode(new LocalTrainer(this.pool), options, this.stepS > 0);
    this.episodes++;
    try {
      await episode.run(reset, moves);
    } catch (error) {
      episode.play.error = withoutErrorId(messageOf(error));
    }
    await episode.trainer.close();
    return episode.play;
  }
}

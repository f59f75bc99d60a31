import { StartupError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import { firstResetOf } from '../build/answers.js';
import { movesOf } from '../moves.js';
import type { Play } from '../play.js';
import type { Player } from '../player.js';

/** What `reset` gets while there is no request yet. */
const NO_REQUEST = 'This episode only explores the tools.';

/** One `--as`: the fields of a task that say who is calling. */
export class Caller {
  constructor(
    readonly fields: Fields,
    readonly player: Player,
  ) {}

  get name(): string {
    return toJson(this.fields);
  }

  /** `calls` are those of a solution. */
  play(calls: Fields[]): Promise<Play> {
    const task = { ...this.fields, request: NO_REQUEST, answer: { calls } };
    return this.player.play(firstResetOf({ task }), movesOf(calls));
  }

  /** As `play`, for calls that can't break an episode unless the caller or the environment is at fault. */
  async playOrFail(calls: Fields[]): Promise<Play> {
    const play = await this.play(calls);
    if (play.error !== undefined) throw new StartupError(`The caller ${this.name} can't play: ${play.error}`);
    return play;
  }
}

import { z } from 'zod';
import {
  Environment,
  ToolError,
  type OnSnapshot,
  type OnStep,
  type Score,
  type ScoredStep,
  type ToolContext,
} from '../../authoring.js';
import { COLUMNS, drop, emptyBoard, openColumns, wins, type Board, type Player } from './board.js';

const AGENT = 1;
const OPPONENT = -1;

const Action = z.object({
  column: z
    .int()
    .min(0)
    .max(COLUMNS - 1)
    .describe('The column to drop a disc into.'),
});
const Observation = z.object({
  board: z
    .array(z.array(z.int()))
    .describe('Six rows from the top: 1 is yours, -1 the opponent’s, 0 is empty.'),
  legal_actions: z.array(z.int()),
});
const State = z.object({ board: Observation.shape.board, winner: z.literal([AGENT, OPPONENT]).nullable() });
type Action = z.infer<typeof Action>;
type Observation = z.infer<typeof Observation>;
type State = z.infer<typeof State>;

@Environment({
  name: 'connect4',
  description:
    'Connect Four. You move first; the opponent wins or blocks when it can, and otherwise plays by the seed.',
  action: Action,
  observation: Observation,
  state: State,
})
export default class Connect4 implements OnStep<Action, Observation>, OnSnapshot<State> {
  private board: Board = emptyBoard();
  private winner: Player | null = null;

  reset(): Observation {
    return this.observe();
  }

  step({ column }: Action, { rng }: ToolContext): Observation {
    const legal = openColumns(this.board);
    if (!legal.includes(column))
      throw new ToolError(`Column ${column} is full. The open columns are ${legal.join(', ')}.`);
    this.play(column, AGENT);
    if (!this.winner) {
      // The agent moves first on an even number of cells, so a column is always left.
      const open = openColumns(this.board);
      const winning = (player: Player) => open.find((each) => wins(this.board, each, player));
      this.play(winning(OPPONENT) ?? winning(AGENT) ?? rng.pick(open), OPPONENT);
    }
    return this.observe();
  }

  /** 1 for a win, −1 for a loss or a game cut short, and 0 otherwise. */
  score({ endReason }: ScoredStep<Action, Observation>): Score {
    const done = this.winner !== null || openColumns(this.board).length === 0;
    const reward = this.winner ?? (endReason ? -1 : 0);
    if (!done && !endReason) return { reward, done };
    return { reward, done, metadata: { outcome: reward > 0 ? 'won' : reward < 0 ? 'lost' : 'draw' } };
  }

  state(): State {
    return { board: this.board, winner: this.winner };
  }

  snapshot(): State {
    return this.state();
  }

  restore({ board, winner }: State): void {
    this.board = board;
    this.winner = winner;
  }

  private play(column: number, player: Player): void {
    if (wins(this.board, column, player)) this.winner = player;
    drop(this.board, column, player);
  }

  private observe(): Observation {
    return { board: this.board, legal_actions: this.winner ? [] : openColumns(this.board) };
  }
}

import { addTo } from '../authoring/changes/rows.js';
import { isSameValue } from '../authoring/changes/values.js';
import { valueAt } from '../authoring/schemas/schema.js';
import { toJson } from '../protocol/json.js';
import type { Fields } from '../protocol/wire.js';
import { effectsOf, isRead, type Effect } from './effects.js';
import { argumentsOf, leavesIn, replacedAt, withArguments, type Move } from './moves.js';
import { OtherValues } from './other-values.js';
import type { Play } from './play.js';
import type { Player } from './player.js';

/** For each task. Neighbouring tasks take different ones, so that all kinds of write are tried. */
const MAX_ADDED_KINDS = 3;
/** Of the values inside one argument that is a list or an object. */
const MAX_INNER_VALUES = 6;
/** How many writes of a kind are searched for one to add. */
const MAX_SEARCHED = 20;
const NAMES_A_ROW = /(^|_)(id|key)$|(Id|ID|Key)$/;

/** A solution that has been made wrong. */
export interface Mutant {
  /** Such as "call 1 dropped". */
  how: string;
  moves: Move[];
  /** Set where a write was dropped. */
  isShorter?: boolean;
  /** Set where a write has another argument: the call's place, and the argument's own value. */
  changed?: { place: number; value: unknown };
}

const kindOf = (action: Fields) => toJson([action.tool_name, Object.keys(argumentsOf(action)).sort()]);

/** The calls of a traced play that are meant to change something. */
export function writesOf(play: Play, player: Player): Effect[] {
  return effectsOf(play, player).filter(({ move }) => !move.fails && !isRead(player, move.action));
}

/** Makes wrong solutions out of right ones, with the writes of all tasks to borrow from. */
export class Mutator {
  private readonly byKind = new Map<string, Fields[]>();
  private readonly others: OtherValues;

  constructor(
    private readonly player: Player,
    plays: Play[],
  ) {
    this.others = new OtherValues(plays);
    for (const { move, changes, isWait } of plays.flatMap((play) => writesOf(play, player)))
      if (changes.length > 0 && !isWait) addTo(this.byKind, kindOf(move.action), move.action);
  }

  /** `play` is a traced play of `moves`. `turn` differs from task to task. */
  mutate(moves: Move[], play: Play, turn: number): Mutant[] {
    const writes = writesOf(play, this.player);
    const own = writes.flatMap(({ move: { place = 0, action }, isWait }): Mutant[] => {
      const written = moves[place] as Move;
      const dropped = { how: `call ${place} dropped`, moves: moves.toSpliced(place, 1), isShorter: !isWait };
      // A wait of another length is no other write.
      if (isWait) return [dropped];
      const repeated = {
        how: `call ${place} repeated`,
        moves: moves.toSpliced(place + 1, 0, { action: written.action }),
      };
      const changed = this.changesTo(written.action, action, turn).map(
        ({ path, value, actions: [first, ...alternatives] }) => ({
          how: `call ${place} with another ${path.join('.')}`,
          moves: moves.with(place, { action: first as Fields, place, alternatives }),
          changed: { place, value },
        }),
      );
      return [dropped, repeated, ...changed];
    });
    // Before the last write, which may end the episode.
    const last = writes.at(-1)?.move.place ?? 0;
    const added = this.foreign(
      writes.map(({ move }) => move.action),
      turn,
    ).map((action) => ({
      how: "another task's write added",
      moves: moves.toSpliced(last, 0, { action }),
    }));
    return [...own, ...added];
  }

  /** For each value among a call's arguments, that call with others in its place, and last with none. */
  private changesTo(written: Fields, sent: Fields, turn: number) {
    const { tools, schemas } = this.player.pool.served.definition;
    const schema = (tools.get(String(sent.tool_name))?.input ?? schemas.action)?.jsonSchema ?? {};
    const args = argumentsOf(written);
    const paths = Object.keys(args).flatMap((name) => {
      const inner = leavesIn(args[name], [name]).map(([path]) => path);
      return inner.length <= MAX_INNER_VALUES
        ? inner
        : inner
            .slice(0, MAX_INNER_VALUES)
            .map(
              (_, at) =>
                inner[(turn + Math.floor((at * inner.length) / MAX_INNER_VALUES)) % inner.length] as string[],
            );
    });
    return paths.map((path) => {
      const value = valueAt(argumentsOf(sent), path);
      const values = [...this.others.for(sent, path, value, schema, turn), undefined];
      return {
        path,
        value,
        actions: values.map((other) => withArguments(written, replacedAt(args, path, other) as Fields)),
      };
    });
  }

  /** Each is aimed at this task's own row where it can be, since a checker that looks only at the wanted columns would miss that. */
  private foreign(writes: Fields[], turn: number): Fields[] {
    const isOwn = (action: Fields) => writes.some((write) => isSameValue(write, action));
    const kinds = [...this.byKind.keys()];
    const rows = Object.entries(argumentsOf(writes.at(-1) ?? {})).filter(([name]) => NAMES_A_ROW.test(name));
    return kinds
      .slice(0, MAX_ADDED_KINDS)
      .flatMap<Fields>(
        (_, at) =>
          this.sample(kinds[(turn * MAX_ADDED_KINDS + at) % kinds.length] as string, turn).find(
            (action) => !isOwn(action),
          ) ?? [],
      )
      .flatMap((action, at) => {
        const args = argumentsOf(action);
        const aimed = withArguments(action, {
          ...args,
          ...Object.fromEntries(rows.filter(([name]) => name in args)),
        });
        if (isSameValue(aimed, action) || isOwn(aimed)) return [action];
        return at === 0 ? [action, aimed] : [aimed];
      });
  }

  private sample(kind: string, turn: number): Fields[] {
    const all = this.byKind.get(kind) ?? [];
    return all.slice(0, MAX_SEARCHED).map((_, at) => all[(turn + at) % all.length] as Fields);
  }
}

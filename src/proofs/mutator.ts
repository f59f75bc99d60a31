import { isSameValue } from '../authoring/changes/match-value.js';
import { toJson } from '../protocol/json.js';
import { objectOf, type Fields } from '../protocol/wire.js';
import type { Move, Play } from './player.js';

/** For each task. Neighbouring tasks take different ones, so that all kinds of write are tried. */
const MAX_ADDED_KINDS = 3;
const MAX_ARGUMENTS = 3;
/** How many writes of a kind are searched for another value. */
const MAX_SEARCHED = 20;
const NAMES_A_ROW = /(^|_)(id|key)$|(Id|ID|Key)$/;

export interface Spoiled {
  /** Such as "call 1 dropped". */
  how: string;
  moves: Move[];
}

/** A tool's arguments, or a typed action's fields. */
const argumentsOf = (action: Fields): Fields => ('tool_name' in action ? objectOf(action.arguments) : action);
const withArguments = (action: Fields, more: Fields): Fields =>
  'tool_name' in action
    ? { ...action, arguments: { ...argumentsOf(action), ...more } }
    : { ...action, ...more };
const kindOf = (action: Fields) => toJson([action.tool_name, Object.keys(argumentsOf(action)).sort()]);

/** Makes wrong solutions out of right ones, with the writes of all tasks to borrow from. */
export class Spoiler {
  private readonly byKind = new Map<string, Fields[]>();

  constructor(plays: Play[]) {
    for (const { action } of plays.flatMap(({ writes }) => writes)) {
      const known = this.byKind.get(kindOf(action)) ?? [];
      this.byKind.set(kindOf(action), known);
      known.push(action);
    }
  }

  /** `turn` differs from task to task. */
  spoil(moves: Move[], { writes }: Play, turn: number): Spoiled[] {
    const replacing = ({ place }: Move, ...others: Move[]) =>
      moves.flatMap((move) => (move.place === place ? others : move));
    const own = writes.flatMap((write) => [
      { how: `call ${write.place} dropped`, moves: replacing(write) },
      {
        how: `call ${write.place} repeated`,
        moves: replacing(write, moves[write.place as number] as Move, { action: write.action }),
      },
      ...this.misaimed(write.action, turn).map(([name, action]) => ({
        how: `call ${write.place} with another ${name}`,
        moves: replacing(write, { ...write, action }),
      })),
    ]);
    // Before the last write, which may end the episode.
    const last = writes.at(-1)?.place ?? 0;
    const added = this.foreign(writes, turn).map((action) => ({
      how: "another task's write added",
      moves: moves.toSpliced(last, 0, { action }),
    }));
    return [...own, ...added];
  }

  /** The same call, with one argument that another task has or, failing that, with the number next to it. */
  private misaimed(action: Fields, turn: number): [string, Fields][] {
    const args = argumentsOf(action);
    const names = Object.keys(args).sort((a, b) => Number(NAMES_A_ROW.test(b)) - Number(NAMES_A_ROW.test(a)));
    return names.slice(0, MAX_ARGUMENTS).flatMap((name) => {
      const borrowed = this.sample(kindOf(action), turn)
        .map((other) => argumentsOf(other)[name])
        .find((value) => !isSameValue(value, args[name]));
      const values = borrowed === undefined ? neighboursOf(args[name]) : [borrowed];
      return values.map((value) => [name, withArguments(action, { [name]: value })] as [string, Fields]);
    });
  }

  /** Each also aimed at this task's own row, where a checker that looks only at the wanted columns would miss it. */
  private foreign(writes: Move[], turn: number): Fields[] {
    const isOwn = (action: Fields) => writes.some((write) => isSameValue(write.action, action));
    const kinds = [...this.byKind.keys()];
    const rows = Object.entries(argumentsOf(writes.at(-1)?.action ?? {})).filter(([name]) =>
      NAMES_A_ROW.test(name),
    );
    return Array.from(
      { length: Math.min(MAX_ADDED_KINDS, kinds.length) },
      (_, at) => kinds[(turn * MAX_ADDED_KINDS + at) % kinds.length] as string,
    )
      .flatMap((kind) =>
        this.sample(kind, turn)
          .filter((action) => !isOwn(action))
          .slice(0, 1),
      )
      .flatMap((action) => {
        const aimed = withArguments(
          action,
          Object.fromEntries(rows.filter(([name]) => name in argumentsOf(action))),
        );
        return isSameValue(aimed, action) || isOwn(aimed) ? [action] : [action, aimed];
      });
  }

  private sample(kind: string, turn: number): Fields[] {
    const all = this.byKind.get(kind) ?? [];
    return Array.from(
      { length: Math.min(MAX_SEARCHED, all.length) },
      (_, at) => all[(turn + at) % all.length] as Fields,
    );
  }
}

function neighboursOf(value: unknown): unknown[] {
  if (typeof value === 'number') return [value + 1, value - 1];
  if (typeof value !== 'string' || !/\d/.test(value)) return [];
  return [1, -1].map((step) =>
    value.replace(/\d{1,15}(?=\D*$)/, (digits) =>
      String(Math.abs(Number(digits) + step)).padStart(digits.length, '0'),
    ),
  );
}

// Works out a task's wanted changes from two plays of its solution.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  changedColumns,
  counted,
  ignoredBy,
  ignoring,
  kindOf,
  type Exclusions,
} from '../../authoring/changes/counted.js';
import { joinChanges } from '../../authoring/changes/join-changes.js';
import { ANSWER_TABLE, isRecipients } from '../../authoring/changes/special-tables.js';
import { isSameValue } from '../../authoring/changes/values.js';
import { toJson } from '../../protocol/json.js';
import type { Change } from '../../protocol/replies.js';
import type { WantedChange } from '../../protocol/verdict.js';
import { mapFields, type Fields, type ResetOptions } from '../../protocol/wire.js';
import { byRow, changesBetween, describeChange, effectsOf, keyNamesOf } from '../effects.js';
import type { MatchOptions } from '../match-options.js';
import type { Move } from '../moves.js';
import { writesOf } from '../mutator.js';
import type { Play } from '../play.js';
import type { Player } from '../player.js';
import { ANY, Explainer } from './explainer.js';
import { withShortNames } from './names.js';
import { NewKeys } from './new-keys.js';
import { steadyKeyOf, twinsOf, type Twins } from './twins.js';

/** Enough to move every timestamp, whether it counts seconds or milliseconds. */
const LATER_S = 1.001;
/** How many steps an agent is taken to have, where there is no limit. */
const USUAL_STEPS = 50;

/** A solution whose plays can't be told from one another's noise. */
export class Unstable extends Error {}

/** How many more steps an agent could take than a solution of these moves. */
export function spareSteps({ maxSteps }: Player, moves: Move[]): number {
  return Math.max(0, Math.min(maxSteps, Math.max(USUAL_STEPS, moves.length + 1)) - moves.length - 1);
}

/** Plays a solution with its trace, and then lets as much time pass as an agent could take. */
export function playFirst(player: Player, reset: ResetOptions, moves: Move[]): Promise<Play> {
  return player.play(reset, moves, { traces: true, afterS: spareSteps(player, moves) * player.stepS });
}

/** Plays it again with another seed, later, and with other keys unless its calls name those of the first play. */
export async function playSecond(
  player: Player,
  reset: ResetOptions,
  moves: Move[],
  first: Play,
): Promise<Play> {
  const { clock } = player.pool.served.scopes.worlds;
  if (!clock) await sleep(Math.max(0, first.span.endMs + LATER_S * 1000 - Date.now()));
  const lateS = clock ? clock.stepS + LATER_S : 0;
  const play = (skipsKeys: boolean) =>
    player.play({ ...reset, seed: Number(reset.seed) + 1 }, moves, {
      traces: true,
      lateS,
      afterS: spareSteps(player, moves) * player.stepS,
      skipsKeys,
    });
  const skipped = await play(true);
  const isWhole =
    skipped.error === undefined &&
    skipped.refusals.length === 0 &&
    skipped.changes?.length === first.changes?.length;
  return isWhole ? skipped : play(false);
}

/** What both plays changed. A row that is there only before or only after time has passed is optional. */
export function deriveChanges(
  player: Player,
  moves: Move[],
  plays: [Play, Play],
  options: MatchOptions,
  exclusions: Exclusions,
): WantedChange[] {
  const derivation = new Derivation(player, moves, plays, options, exclusions);
  const entriesAt = (changesOf: (play: Play) => Change[], mustAgree = false) =>
    derivation.entriesOf(plays.map(changesOf) as [Change[], Change[]], mustAgree);
  const atEnd = ({ changes = [] }: Play) => changes;
  const later = ({ trace }: Play) => trace.at(-1)?.changes ?? [];
  // As if no time had passed between the calls, as for a solution with fewer steps.
  const atOnce = (play: Play) =>
    joinChanges(
      effectsOf(play, player).map(({ changes }) => changes),
      (table) => player.keysOf(table)?.keyNames ?? idOf(play, table),
    );
  const others = [later, ...(hasLastingWrites(player, plays[0], exclusions) ? [atOnce] : [])];
  const states = [
    entriesAt(atEnd, true),
    ...others
      .filter((changesOf) => changesBetween(atEnd(plays[0]), changesOf(plays[0]), player).length > 0)
      .map((changesOf) => entriesAt(changesOf)),
  ];
  const rows = new Set(states.flatMap((state) => [...state.keys()]));
  const entries = [...rows].flatMap((row) => merged(states.map((state) => state.get(row))));
  return withShortNames(entries, derivation.newKeys.names);
}

const idOf = ({ changes = [] }: Play, table: string) =>
  changes
    .filter((change) => change.table === table)
    .slice(0, 1)
    .flatMap((change) => keyNamesOf(change));

/** Whether each write has a change that time neither brings about nor undoes. Otherwise its delayed work is all that shows it. */
function hasLastingWrites(player: Player, play: Play, exclusions: Exclusions): boolean {
  const lasting = new Set((play.trace.at(-1)?.changes ?? []).map(({ table }) => table));
  return writesOf(play, player).every(
    ({ changes, isWait }) => isWait || counted(changes, exclusions).some(({ table }) => lasting.has(table)),
  );
}

interface Derived {
  entry: WantedChange;
  before: Fields | null;
}

class Derivation {
  readonly newKeys: NewKeys;
  private readonly explainer: Explainer;

  constructor(
    private readonly player: Player,
    moves: Move[],
    plays: [Play, Play],
    private readonly options: MatchOptions,
    private readonly exclusions: Exclusions,
  ) {
    this.explainer = new Explainer(plays, player.pool.served.scopes.worlds.clock !== undefined);
    this.newKeys = new NewKeys(moves, player, this.explainer);
  }

  /** By the row of the first play. Unless `mustAgree`, a row that only one play has is left out. */
  entriesOf(changes: [Change[], Change[]], mustAgree: boolean): Map<string, Derived> {
    const { player, exclusions, explainer } = this;
    const plays = changes.map((all) => counted(all, exclusions)) as [Change[], Change[]];
    const { twins, alone } = twinsOf(plays, explainer, (each) => this.newKeys.add(each));
    const rows = new Map([...byRow(plays[0], player)].map(([row, change]) => [change, row]));
    const entries = new Map<string, Derived>();
    for (const each of twins) {
      const [change] = each;
      const entry = this.entryOf(each);
      if (entry) entries.set(rows.get(change) as string, { entry, before: change.before });
      else alone.push(change);
    }
    if (mustAgree && alone[0])
      throw new Unstable(
        `its two plays touch different rows: only one has ${describeChange(alone[0])}. If that is noise, list its table or column in answer.ignore.`,
      );
    return entries;
  }

  private entryOf(twins: Twins): WantedChange | undefined {
    const [change, twin] = twins;
    const { table, before, after } = change;
    const steadyKey = before ? steadyKeyOf(twins, this.player) : {};
    if (!steadyKey) return undefined;
    const key = mapFields(steadyKey, (value, column) =>
      this.explainer.explain(value, value, column, () => undefined),
    );
    if (!after) return { table, delete: key };
    const isIgnored = ignoredBy(this.exclusions);
    const columnsOf = (each: Change) =>
      kindOf(each) === 'update' ? changedColumns(each) : Object.keys(after);
    const columns = [...new Set(twins.flatMap(columnsOf))].filter((column) => !isIgnored(table, column));
    const values = Object.fromEntries(
      columns.map((column) => {
        const value = this.valueOf(twins, column);
        // A value that one play happened to leave as it was need not change.
        const mayStay = before && ![change, twin].every((each) => columnsOf(each).includes(column));
        return [column, mayStay ? { $oneOf: [{ $literal: before[column] }, value] } : value];
      }),
    );
    return before ? { table, update: key, set: values } : { table, insert: values };
  }

  private valueOf([change, twin]: Twins, column: string): unknown {
    const { table } = change;
    const [after, other] = [change.after, twin.after] as [Fields, Fields];
    const { free, unordered } = this.options;
    if (ignoring([...free, `${ANSWER_TABLE}.reason`])(table, column)) return ANY;
    // These say again what other columns say better.
    const varies = (name: string) => !isSameValue(after[name], other[name]);
    if (table === '@http' && column === 'body' && 'fields' in after) return ANY;
    if (table === '@files' && column === 'size' && varies('sha256')) return ANY;
    const isSet = unordered.includes(`${table}.${column}`);
    const [a, b] = [after[column], other[column]].map((each) =>
      isRecipients(table, column) && Array.isArray(each) ? each.toSorted() : each,
    );
    const value = this.explainer.explain(a, b, column, (each, name) =>
      this.newKeys.explain(change, column, name, each),
    );
    return isSet && Array.isArray(value) ? { $set: value } : value;
  }
}

/** The entries for one row, from what it is at several times. */
function merged(states: (Derived | undefined)[]): WantedChange[] {
  const present = states.filter((state) => state !== undefined);
  const distinct = <T>(values: T[]) => [...new Map(values.map((value) => [toJson(value), value])).values()];
  const [{ entry, before }] = present as [Derived];
  const rows = present.map(({ entry }) =>
    'set' in entry ? entry.set : 'insert' in entry ? entry.insert : undefined,
  );
  const optional = present.length < states.length && { optional: true };
  if (distinct(present.map((state) => state.entry)).length === 1) return [{ ...entry, ...optional }];
  if (distinct(present.map((state) => Object.keys(state.entry))).length > 1)
    return distinct(present.map((state) => ({ ...state.entry, optional: true })));
  const values = mapFields(Object.assign({}, ...rows) as Fields, (_, column) => {
    const options = distinct(
      rows.map((row = {}) => (column in row ? row[column] : { $literal: before?.[column] ?? null })),
    );
    return options.length === 1 ? options[0] : { $oneOf: options };
  });
  return [{ ...entry, ['set' in entry ? 'set' : 'insert']: values, ...optional }];
}

// Finds the tables in which an application only notes its calls. A right solution with more or fewer calls has other rows there.
import type { Noise } from '../../authoring/changes/answer.js';
import { changedColumns, kindOf } from '../../authoring/changes/counted.js';
import { instantOf } from '../../authoring/changes/values.js';
import { toJson } from '../../protocol/json.js';
import type { Change } from '../../protocol/replies.js';
import type { Effect } from '../effects.js';
import { argumentsOf, leavesIn } from '../moves.js';

const LOG_NAME =
  /audit|(?<![a-z])logs?(?![a-z])|changelog|activit|histor|revision|event|trail|journal|(?<![a-z])jobs?(?![a-z])|outbox/;
/** With fewer kinds of write than this, a table that they all add to may well be what they are about. */
const MIN_KINDS = 3;
const SAYS_WHAT_A_ROW_IS = /(queue_?name|queue|type|kind|action|event)$/i;

/** A table, or one file. */
const logOf = ({ table, before, after }: Change) =>
  table === '@files' ? `${table} ${String((after ?? before)?.path)}` : table;
const mayBeLog = (log: string) => !log.startsWith('@') || log.startsWith('@files ');
const kindOfCall = ({ move }: Effect) => String(move.action.tool_name);

export const hasLogName = (change: Change): boolean =>
  mayBeLog(logOf(change)) &&
  LOG_NAME.test(
    logOf(change)
      .replace(/([a-z])([A-Z])/g, '$1_$2')
      .toLowerCase(),
  );

/** An update of nothing but times, such as `updated_at`, is a by-product. */
const isSubstantial = (change: Change) =>
  kindOf(change) !== 'update' ||
  changedColumns(change).some((column) => instantOf(change.after?.[column]) === undefined);

/** `writes` are the solutions' own, and `repeats` what some of them changed when they were made a second time. */
export function logsIn(writes: Effect[], repeats: Effect[]): Noise[] {
  const kinds = new Set(writes.map(kindOfCall));
  const all = writes.flatMap(({ changes }) => changes);
  const idleRepeats = repeats.filter(({ changes }) => changes.filter(isSubstantial).every(hasLogName));
  const logs = new Map<string, { isOfEveryKind: boolean }>();
  for (const log of new Set(all.map(logOf).filter(mayBeLog))) {
    const rows = all.filter((change) => logOf(change) === log);
    const adders = new Set(
      writes.filter(({ changes }) => changes.some((change) => logOf(change) === log)).map(kindOfCall),
    );
    const isOfEveryKind =
      adders.size === kinds.size && (kinds.size >= MIN_KINDS || hasLogName(rows[0] as Change));
    const notesEachCall = idleRepeats.some(({ changes }) =>
      changes.some((change) => logOf(change) === log && hasLogName(change)),
    );
    const onlyGrows = rows.every(
      (change) => kindOf(change) === 'insert' || (change.table === '@files' && change.after),
    );
    if (onlyGrows && (isOfEveryKind || notesEachCall)) logs.set(log, { isOfEveryKind });
  }

  const meant = new Set(writes.filter((write) => isAboutLogs(write, (change) => logs.has(logOf(change)))));
  return [...logs].flatMap(([log, { isOfEveryKind }]): Noise[] => {
    const rowsOf = (effects: Effect[]) =>
      effects.flatMap(({ changes }) => changes.filter((change) => logOf(change) === log));
    const needed = rowsOf([...meant]);
    const incidental = rowsOf(writes.filter((write) => !meant.has(write)));
    const [sample] = incidental;
    if (!sample) return [];
    const { table, after } = sample;
    if (table === '@files')
      return needed.length > 0 ? [] : [{ table, on: 'any', where: { path: after?.path } }];
    if (isOfEveryKind && needed.length === 0) return [{ table, on: 'insert', where: {} }];
    // Otherwise only the kinds of row that were seen, and that no task is about.
    const valuesOf = (rows: Change[], column: string) => [...new Set(rows.map((row) => row.after?.[column]))];
    const column = Object.keys(after ?? {}).find(
      (each) => SAYS_WHAT_A_ROW_IS.test(each) && typeof after?.[each] === 'string',
    );
    if (!column) return needed.length > 0 ? [] : [{ table, on: 'insert', where: {} }];
    const values = valuesOf(incidental, column).filter((value) => !valuesOf(needed, column).includes(value));
    return values.length > 0 ? [{ table, on: 'insert', where: { [column]: { $oneOf: values.sort() } } }] : [];
  });
}

/** Whether a call changes nothing else, or has a text among its arguments that is stored nowhere else. */
function isAboutLogs({ move, changes }: Effect, isLog: (change: Change) => boolean): boolean {
  const others = changes.filter((change) => !isLog(change));
  const [inLogs, elsewhere] = [changes.filter(isLog), others].map((some) => toJson(some).toLowerCase()) as [
    string,
    string,
  ];
  const texts = leavesIn(argumentsOf(move.action)).flatMap(([, value]) =>
    typeof value === 'string' && value.length >= 3 ? toJson(value).slice(1, -1).toLowerCase() : [],
  );
  return (
    !others.some(isSubstantial) || texts.some((text) => inLogs.includes(text) && !elsewhere.includes(text))
  );
}

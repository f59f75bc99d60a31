// What reads alone change.
import type { Noise } from '../../authoring/changes/answer.js';
import { changedColumns, kindOf, noisyRows } from '../../authoring/changes/counted.js';
import { addTo } from '../../authoring/changes/rows.js';
import { isSameValue } from '../../authoring/changes/values.js';
import { toJson } from '../../protocol/json.js';
import type { Change } from '../../protocol/replies.js';
import { isFields, mapFields, type Fields } from '../../protocol/wire.js';
import { ANY, tokensOf } from '../derive/explainer.js';
import type { Effect } from '../effects.js';
import { argumentsOf, leavesIn } from '../moves.js';

/** In these tables one column says what a row is, and noise is no wider than that. */
const NAMED_BY: Record<string, string> = {
  '@files': 'path',
  '@redis': 'key',
  '@http': 'url',
  '@mail': 'subject',
  '@jobs': 'name',
  '@schema': 'table',
};

type RowRule = Exclude<Noise, string>;

/** The rules that cover what `reads` have changed. `writes` has rows that must stay in view if they can be told apart. */
export function noiseOf(reads: Effect[], writes: Change[]): Noise[] {
  const columns = new Set<string>();
  const samples = new Map<string, Change[]>();
  for (const { move, changes } of reads) {
    const given = leavesIn(argumentsOf(move.action)).map(([, value]) => String(value));
    for (const change of changes) {
      const { table } = change;
      const name = Object.hasOwn(NAMED_BY, table) ? NAMED_BY[table] : undefined;
      const kind = kindOf(change);
      if (name) {
        const where = { [name]: generalized(String((change.after ?? change.before)?.[name]), given) };
        addTo(samples, toJson({ table, on: 'any', where }), change);
      } else if (kind === 'update')
        for (const column of changedColumns(change)) columns.add(`${table}.${column}`);
      else addTo(samples, toJson({ table, on: kind, where: {} }), change);
    }
  }
  const rules = [...samples].map(([rule, rows]) => narrowed(JSON.parse(rule) as RowRule, rows, writes));
  return [...[...columns].sort(), ...rules.sort((a, b) => (toJson(a) < toJson(b) ? -1 : 1))];
}

/** A name with `$any` in place of the part that another read would have otherwise: an argument, a number, a hash or a query. */
function generalized(text: string, given: string[]): unknown {
  const [, origin = '', path = '', query] = /^(\w+:\/\/[^/?]*)?(.*?)(\?.*)?$/s.exec(text) ?? [];
  const spans: [number, number][] = [];
  let at = 0;
  for (const token of tokensOf(path)) {
    if (/^\d+$/.test(token) || (token.length >= 8 && /\d/.test(token)) || given.includes(token))
      spans.push([at, at + token.length]);
    at += token.length;
  }
  for (const value of given
    .filter(({ length }) => length >= 3)
    .flatMap((each) => [each, encodeURIComponent(each)]))
    if (path.includes(value)) spans.push([path.indexOf(value), path.indexOf(value) + value.length]);
  if (spans.length === 0) return query ? { $text: [`${origin}${path}?`, ANY] } : text;
  const head = origin + path.slice(0, Math.min(...spans.map(([start]) => start)));
  const tail = query ? '' : path.slice(Math.max(...spans.map(([, end]) => end)));
  return /\p{L}/u.test(head + tail) ? { $text: [head, ANY, tail].filter(Boolean) } : text;
}

/** Where writes make rows that a rule would cover, adds to it a column by which those of reads differ from them all. */
function narrowed(rule: RowRule, rows: Change[], writes: Change[]): RowRule {
  const rivals = writes.filter(noisyRows([rule]));
  if (rivals.length === 0 || rows.length < 2 || rule.table === '@files' || rule.table === '@redis')
    return rule;
  const shared = common(rows.map(({ before, after }) => after ?? before)) as Fields;
  const telling = Object.entries(isFields(shared) ? shared : {})
    .filter(
      ([column, value]) =>
        value !== ANY &&
        /^(method|verb|action|type|kind|event|operation|name|body|fields)$|_(type|kind)$/i.test(column),
    )
    .map(([column, value]): RowRule => ({ ...rule, where: { ...rule.where, [column]: value } }));
  // A log that has a row for every request, whatever it was, stays noise as a whole.
  return telling.find((each) => !rivals.some(noisyRows([each]))) ?? rule;
}

/** What all of `values` have in common. */
function common(values: unknown[]): unknown {
  const [first] = values;
  if (values.every((each) => isSameValue(each, first))) return isFields(first) ? { $literal: first } : first;
  const isAlike = (each: unknown) =>
    isFields(each) && isSameValue(Object.keys(each), Object.keys(first as Fields));
  return isFields(first) && values.every(isAlike)
    ? mapFields(first, (_, key) => common(values.map((each) => (each as Fields)[key])))
    : ANY;
}

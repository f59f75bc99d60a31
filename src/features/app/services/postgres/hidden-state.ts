import type pg from 'pg';
import { NOT_SYSTEM } from '../../../../world/postgres/tables.js';

const MAY_HIDE = /set|pg_backend_pid|load|dblink_/i;
const NAME = String.raw`[\w$\x80-\uffff]+`;
/** `UPDATE t SET a.b = 1` matches too, and a name too many does no harm. RESET makes a name known as well. */
const SET = new RegExp(
  String.raw`\b(?:re)?set\s+(?:(?:local|session)\s+)?("?${NAME}"?(?:\s*\.\s*"?${NAME}"?)+)`,
  'gi',
);
const SET_CONFIG = /\bset_config"?\s*\(\s*(?:(?:'+([^']*)'+|\$(\d+))(?:::\w+)?\s*,)?/gi;
/** As in `execute format('set app.%s = …')` and `execute 'set ' || name`. */
const BUILT_SET = /'\s*set\s+(?:(?:local|session)\s+)?[\w.]*(?:%|'\s*\|\|)/i;
const UNNAMED_SETTING = 'may have a setting whose name is computed in SQL';

/** What no query can read back from a backend, by the SQL that makes it. */
const UNREADABLE: [sql: RegExp, cause: string][] = [
  [
    /\bsetseed"?\s*\(|\bset\s+(?:session\s+|local\s+)?seed\s+to\b|(?:^|;)\s*set\s+(?:\w+\s+)?seed\b|set_config\s*\(\s*'seed'/i,
    'may have seeded random()',
  ],
  [/(?:^|;)\s*load\s+'/i, 'has loaded a library'],
  [/\bdblink_(?:connect|open)/i, 'may have a dblink connection'],
];

/** Code that runs with no sign of it in the application's SQL. */
const STORED_CODE = `
  select case when lanname in ('sql', 'plpgsql') then pg_get_functiondef(p.oid) else '' end as code, lanname as language
    from pg_proc p join pg_namespace n on n.oid = pronamespace join pg_language l on l.oid = prolang
    where prokind in ('f', 'p') and lanname not in ('c', 'internal') and ${NOT_SYSTEM}
  union all select pg_get_ruledef(oid), 'sql' from pg_rewrite where oid >= 16384
  union all select pg_get_expr(adbin, adrelid), 'sql' from pg_attrdef
  union all select concat(qual, ' ', with_check), 'sql' from pg_policies`;

/** What some SQL may leave in a session that PostgreSQL's views don't list. */
export interface Traces {
  /** Settings such as `app.org`, which can be read only by name. */
  names: string[];
  /** The places of the parameters that name a setting, from 0. */
  nameParameters: number[];
  /** Why the session can't move to another backend. It follows "a connection to PostgreSQL". */
  tie?: string;
}

export function tracesOf(sql: string): Traces | undefined {
  if (!MAY_HIDE.test(sql)) return undefined;
  const calls = [...sql.matchAll(SET_CONFIG)];
  const isComputed = calls.some(([, name, place]) => name === undefined && !place) || BUILT_SET.test(sql);
  return {
    names: [
      ...[...sql.matchAll(SET)].map(([, name = '']) => name.replace(/["\s]/g, '')),
      ...calls.flatMap(([, name]) => name ?? []),
    ],
    nameParameters: calls.flatMap(([, , place]) => (place ? Number(place) - 1 : [])),
    tie: isComputed ? UNNAMED_SETTING : UNREADABLE.find(([pattern]) => pattern.test(sql))?.[1],
  };
}

/** The same for all the sessions of one database, any of which may run its functions, triggers and views. */
export class HiddenState {
  readonly names: Set<string>;
  tie?: string;

  constructor(from?: HiddenState) {
    this.names = new Set(from?.names);
    this.tie = from?.tie;
  }

  static async of(client: pg.ClientBase): Promise<HiddenState> {
    const state = new HiddenState();
    const { rows } = await client.query<{ code: string; language: string }>(STORED_CODE);
    for (const { code, language } of rows) {
      if (!/^(sql|plpgsql)$/.test(language)) state.tie ??= `may have variables of ${language}`;
      state.noteCode(tracesOf(Buffer.from(code).toString('latin1')));
    }
    return state;
  }

  noteNames(names: string[]): void {
    for (const name of names) if (name.includes('.')) this.names.add(name.toLowerCase());
  }

  /** The parameters of stored code are not seen. */
  noteCode(traces: Traces | undefined): void {
    if (!traces) return;
    this.noteNames(traces.names);
    this.tie ??= traces.nameParameters.length > 0 ? UNNAMED_SETTING : traces.tie;
  }
}

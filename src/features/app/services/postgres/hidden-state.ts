import type pg from 'pg';
import { NOT_SYSTEM } from '../../../../world/postgres/tables.js';

const MAY_HIDE = /set|password|pg_backend_pid|load|dblink_/i;
const NAME = String.raw`[\w$\x80-\uffff]+`;
/** `UPDATE t SET a.b = 1` matches too, and a name too many does no harm. RESET makes a name known as well. */
const SET = new RegExp(
  String.raw`\b(?:re)?set\s+(?:(?:local|session)\s+)?("?${NAME}"?(?:\s*\.\s*"?${NAME}"?)+)`,
  'gi',
);
const SET_CONFIG = /\bset_config"?\s*\(\s*(?:(?:'+([^']*)'+|\$(\d+))(?:::\w+)?\s*,)?/gi;
/** As in `execute format('set app.%s = …')` and `execute 'set ' || name`. */
const BUILT_SET = /'set\s+(?:(?:local|session)\s+)?[\w.]*(?:%|'\s*\|\|)/i;
const UNNAMED_SETTING = 'may have a setting whose name is computed in SQL';

/** What no query can read back from a backend, by the SQL that makes it. */
const UNREADABLE: [sql: RegExp, cause: string][] = [
  [
    /\bsetseed"?\s*\(|\bset\s+(?:session\s+|local\s+)?seed\s+to\b|(?:^|;)\s*set\s+(?:\w+\s+)?seed\b|set_config\s*\(\s*'seed'/i,
    'may have seeded random()',
  ],
  [/(?:^|;)\s*load\s+'/i, 'has loaded a library'],
  [/\bpg_backend_pid"?\s*\(/i, 'may have been told its pg_backend_pid()'],
  // A new backend would start with the new ones.
  [
    /\balter\s+(?:role|user|database|system)\b[^;]*\b(?:(?:re)?set|password)\b/i,
    'may be older than a change of its defaults',
  ],
  [/\bdblink_(?:connect|open)/i, 'may have a dblink connection'],
];

/** The database's own code. It has a `name` where it runs only if other SQL names it, unlike a trigger's or a default's. */
const STORED_CODE = `
  select case when not exists (select from pg_depend where refobjid = p.oid and refclassid = 'pg_proc'::regclass
        and classid not in ('pg_proc'::regclass, 'pg_rewrite'::regclass)) then proname::text end as name,
      pg_get_functiondef(p.oid) as code, lanname::text as language
    from pg_proc p join pg_namespace n on n.oid = pronamespace join pg_language l on l.oid = prolang
    where prokind in ('f', 'p') and lanname not in ('c', 'internal') and ${NOT_SYSTEM}
  union all select case when rulename = '_RETURN' then relname::text end, pg_get_ruledef(r.oid), 'sql'
    from pg_rewrite r join pg_class c on c.oid = ev_class where r.oid >= 16384
  union all select null, pg_get_expr(adbin, adrelid), 'sql' from pg_attrdef
  union all select null, pg_get_constraintdef(oid), 'sql' from pg_constraint where contype = 'c'
  union all select null, concat(qual, ' ', with_check), 'sql' from pg_policies`;

interface Code {
  name: string | null;
  code: string;
  language: string;
}

/** As the proxy reads a client's SQL. */
const asSent = (text: string) => Buffer.from(text).toString('latin1');

/** What some SQL may leave in a session that PostgreSQL's views don't list. */
export interface Traces {
  /** Settings such as `app.org`, which can be read only by name. */
  names: string[];
  /** The places of the parameters that name a setting, from 0. */
  nameParameters: number[];
  /** Why the session can't move to another backend. It follows "a connection to PostgreSQL". */
  tie?: string;
}

function tracesIn(sql: string): Traces | undefined {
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

/** The parameters of stored code are not seen. */
const tieOfCode = (traces?: Traces) => (traces?.nameParameters.length ? UNNAMED_SETTING : traces?.tie);

/** The same for all the sessions of one database, any of which may run its functions, triggers and views. */
export class HiddenState {
  readonly names: Set<string>;
  tie?: string;
  /** The functions and views that tie a session which names them, in lower case. */
  private readonly tying: Map<string, string>;

  constructor(from?: HiddenState) {
    this.names = new Set(from?.names);
    this.tie = from?.tie;
    this.tying = new Map(from?.tying);
  }

  static async of(client: pg.ClientBase): Promise<HiddenState> {
    const state = new HiddenState();
    const { rows } = await client.query<Code>(STORED_CODE);
    // Code that names what ties a session does so too.
    for (let known = -1; known < state.tying.size;) {
      known = state.tying.size;
      for (const row of rows) state.noteStored(row);
    }
    return state;
  }

  tracesOf(sql: string): Traces | undefined {
    const traces = tracesIn(sql);
    if (traces?.tie || this.tying.size === 0) return traces;
    const text = sql.toLowerCase();
    const tie = [...this.tying].find(([name]) => text.includes(name))?.[1];
    return tie ? { names: [], nameParameters: [], ...traces, tie } : traces;
  }

  noteNames(names: string[]): void {
    for (const name of names)
      if (name.includes('.')) this.names.add(name.replace(/[A-Z]/g, (letter) => letter.toLowerCase()));
  }

  /** Hears of code that any session may run from now on. */
  noteCode(traces: Traces): void {
    this.noteNames(traces.names);
    this.tie ??= tieOfCode(traces);
  }

  private noteStored({ name, code, language }: Code): void {
    const traces = this.tracesOf(asSent(code));
    const tie = /^(sql|plpgsql)$/.test(language) ? tieOfCode(traces) : `may have variables of ${language}`;
    this.noteNames(traces?.names ?? []);
    if (name === null) this.tie ??= tie;
    else if (tie) this.tying.set(asSent(name).toLowerCase(), tie);
  }
}

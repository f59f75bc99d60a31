import type pg from 'pg';
import { ROLE_SETTINGS, type Cluster } from './cluster.js';
import { inKeyOrder, TEXT_SETTINGS } from './journal.js';
import type { Table } from './tables.js';

/** Past this many entries, a new copy is quicker. */
const MAX_ENTRIES = 20_000;
const MAX_CHEAP_TABLES = 10;
const MAX_JOURNAL_BYTES = 512 * 1024;

interface Survey {
  fingerprint: string;
  entries: number;
  touched: number[];
  bytes: number;
  roleSettings: string[];
}

const SURVEY = `
  select json_build_object(
    'fingerprint', openenv.fingerprint(), 'entries', count(*), 'touched', coalesce(array_agg(distinct rel::bigint), '{}'),
    'bytes', pg_relation_size('openenv.journal'), 'roleSettings', ${ROLE_SETTINGS},
    'sequences', (select count(setval(rel, value, is_called)) from openenv.sequences))::text as survey
  from openenv.journal`;

/** It fails where any change is left, as after a cascade that went further than the journal. */
const VERIFY = `do $$ begin if exists (select from openenv.net) then raise 'the undo left a change'; end if; end $$;`;

/** Whether a new copy is quicker. The one statement of an undo takes about 4 ms a table, and its planning grows with their square. */
function isSlower(tables: number, makingMs: number): boolean {
  return tables > MAX_CHEAP_TABLES && tables * 4 + tables ** 2 / 25 > makingMs;
}

export async function fingerprintOf(client: pg.ClientBase): Promise<string> {
  return String(
    (await client.query<{ value: string }>('select openenv.fingerprint() as value')).rows[0]?.value,
  );
}

/**
 * Puts a copy back as its template is, and gives its new fingerprint. Throws where that can't be done:
 * after a change of the schema, or rows that can't be put back in one statement.
 */
export async function undo(
  client: pg.ClientBase,
  tables: Map<number, Table>,
  { fingerprint, makingMs }: { fingerprint: string; makingMs: number },
  cluster: Cluster,
): Promise<string> {
  const survey = JSON.parse(
    String((await client.query<{ survey: string }>(SURVEY)).rows[0]?.survey),
  ) as Survey;
  if (await cluster.restoreRole(survey.roleSettings)) throw new Error("its role's settings have changed");
  if (
    survey.fingerprint !== fingerprint ||
    survey.entries > MAX_ENTRIES ||
    isSlower(survey.touched.length, makingMs)
  )
    throw new Error('it has changed too much');
  if (survey.entries === 0) return fingerprint;
  const touched = survey.touched.map((oid) => tables.get(oid) as Table);
  const triggers = (verb: (isAlways: boolean) => string) =>
    touched
      .flatMap(({ name, triggers }) =>
        triggers.map((each) => `alter table only ${name} ${verb(each.isAlways)} trigger ${each.name};`),
      )
      .join('');
  const rowSecurity = (verb: string) =>
    touched
      .flatMap(({ name, isForced }) => (isForced ? `alter table ${name} ${verb} row level security;` : []))
      .join('');
  const afterwards =
    rowSecurity('force') +
    triggers((isAlways) => (isAlways ? 'enable always' : 'enable')) +
    touched.map(inKeyOrder).join('');
  await client.query(`
    begin;
    ${[...TEXT_SETTINGS, 'jit = off', 'synchronous_commit = off', "lock_timeout = '5s'"].map((each) => `set local ${each};`).join('')}
    ${rowSecurity('no force')}
    ${triggers(() => 'disable')}
    ${reversal(touched)};
    set constraints all immediate;
    ${VERIFY}
    delete from openenv.journal;
    ${afterwards}
    commit`);
  if (survey.bytes > MAX_JOURNAL_BYTES) await client.query('vacuum openenv.journal');
  return afterwards ? fingerprintOf(client) : fingerprint;
}

/**
 * One statement, since foreign keys are checked at its end and only a superuser could turn them off.
 * Its deletes come first, so that they free unique values for the rest.
 */
function reversal(tables: Table[]): string {
  const parts = tables.map((table) => (table.key.length > 0 ? byKey(table) : byText(table)));
  const changes = (['remove', 'update', 'insert'] as const).flatMap((kind) =>
    parts.flatMap((part) => part[kind] ?? []),
  );
  const named = changes.map((change, index) => `change_${index} as (${change} returning 1)`);
  const counts = changes.map((_, index) => `(select count(*) from change_${index})`);
  return `with net as materialized (select * from openenv.net), ${[...parts.flatMap(({ inputs }) => inputs), ...named].join(', ')} select ${counts.join(' + ')}`;
}

interface Reversal {
  inputs: string[];
  remove: string;
  update?: string;
  insert: string;
}

function byKey({ oid, name, key, insertable, updatable }: Table): Reversal {
  const gone = `gone_${oid}`;
  const come = `come_${oid}`;
  const rows = (sign: string) =>
    `materialized (select (r).* from (select text::${name} as r from net where rel = ${oid} and n ${sign} 0 offset 0) rows)`;
  const same = (a: string, b: string) => key.map((column) => `${a}.${column} = ${b}.${column}`).join(' and ');
  const assignments = updatable
    .filter((column) => !key.includes(column))
    .map((column) => `${column} = g.${column}`);
  return {
    inputs: [`${gone} as ${rows('<')}`, `${come} as ${rows('>')}`],
    remove: `delete from only ${name} t using ${come} c where ${same('t', 'c')} and not exists (select from ${gone} g where ${same('g', 'c')})`,
    update:
      assignments.length > 0
        ? `update only ${name} t set ${assignments.join(', ')} from ${gone} g where ${same('t', 'g')}`
        : undefined,
    insert: `insert into ${name} (${insertable.join(', ')}) overriding system value
      select ${insertable.join(', ')} from ${gone} g where not exists (select from ${come} c where ${same('g', 'c')})`,
  };
}

/** With no key, equal rows are alike, so it only matters how many there are. */
function byText({ oid, name, insertable }: Table): Reversal {
  return {
    inputs: [],
    remove: `delete from only ${name} where ctid = any (array(
      select place from (select t.ctid as place, net.n, row_number() over (partition by net.text order by t.ctid desc) as nth
        from only ${name} t join net on net.rel = ${oid} and net.n > 0 and net.text = row(t.*)::text) found where nth <= n))`,
    insert: `insert into ${name} (${insertable.join(', ')}) overriding system value
      select ${insertable.map((column) => `(r).${column}`).join(', ')}
      from (select text::${name} as r, n from net where rel = ${oid} and n < 0 offset 0) rows, generate_series(1, -n)`,
  };
}

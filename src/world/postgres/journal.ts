import pg from 'pg';
import { StartupError } from '../../protocol/errors.js';
import { NOT_SYSTEM, tablesOf, type Table } from './tables.js';

/** So that a row's text is the same whatever a session has set, and loses nothing. */
export const TEXT_SETTINGS = [
  "datestyle = 'ISO'",
  "intervalstyle = 'postgres'",
  "timezone = 'UTC'",
  'extra_float_digits = 3',
  "bytea_output = 'hex'",
];

/** Each catalog that a schema change touches, and what finds the application's rows in it. */
const CATALOGS = {
  pg_class: 'oid >= 16384',
  pg_attribute: 'attrelid >= 16384',
  pg_attrdef: 'true',
  pg_constraint: 'oid >= 16384',
  pg_index: 'indexrelid >= 16384',
  pg_trigger: 'true',
  pg_proc: 'oid >= 16384',
  pg_type: 'oid >= 16384',
  pg_enum: 'true',
  pg_namespace: 'true',
  pg_rewrite: 'oid >= 16384',
  pg_policy: 'true',
  pg_description: 'objoid >= 16384 or objoid = 2200',
  pg_sequence: 'true',
  pg_extension: 'true',
  pg_default_acl: 'true',
  pg_inherits: 'true',
  pg_collation: 'oid >= 16384',
  pg_operator: 'oid >= 16384',
  pg_cast: 'oid >= 16384',
  pg_ts_config: 'oid >= 16384',
  pg_statistic_ext: 'true',
  pg_publication: 'true',
  pg_event_trigger: 'true',
  pg_largeobject_metadata: 'true',
  pg_database: 'datname = current_database()',
  pg_db_role_setting: 'setdatabase = (select oid from pg_database where datname = current_database())',
};

const FINGERPRINT = Object.entries(CATALOGS)
  .map(
    ([name, rows]) =>
      `(select count(*) || ' ' || coalesce(sum(hashtext(xmin::text)), 0) from pg_catalog.${name} where ${rows})`,
  )
  .join(', ');

/**
 * Triggers write each row that goes as -1, and each that comes as +1. The sums are the net change, in whatever order
 * transactions ran, and a rollback takes its entries with it. `text` is for undoing, and `data` and `xid` for `changes`.
 */
const JOURNAL = `
  create schema openenv;
  create unlogged table openenv.journal (rel oid not null, sign int not null, text text not null, data jsonb not null,
    xid xid8 not null default pg_catalog.pg_current_xact_id());
  create view openenv.net as select rel, text, sum(sign)::int as n from openenv.journal group by rel, text having sum(sign) <> 0;

  create function openenv.note() returns trigger language plpgsql security definer
    set search_path = pg_catalog ${TEXT_SETTINGS.map((each) => `set ${each}`).join(' ')} as $$
  begin
    if tg_op = 'TRUNCATE' then
      execute format('insert into openenv.journal select %s, -1, row(t.*)::text, to_jsonb(t.*) from only %s t', tg_relid, tg_relid::regclass);
      -- A policy may have hidden rows from that. This changes the fingerprint, so that the copy is not used again.
      if row_security_active(tg_relid) then comment on table openenv.journal is 'incomplete'; end if;
    end if;
    if tg_op in ('UPDATE', 'DELETE') then insert into openenv.journal values (tg_relid, -1, old::text, to_jsonb(old)); end if;
    if tg_op in ('UPDATE', 'INSERT') then insert into openenv.journal values (tg_relid, 1, new::text, to_jsonb(new)); end if;
    return null;
  end $$;

  -- Only a superuser may have an event trigger, so a change of the schema is seen by the catalogs' row versions.
  create function openenv.fingerprint() returns text language plpgsql set jit = off as $$
  begin return concat_ws(',', ${FINGERPRINT}); end $$;

  create table openenv.sequences (rel oid, value bigint, is_called boolean);`;

const NOTE_SEQUENCES = `
  do $$ declare sequence regclass; begin
    for sequence in select oid from pg_class where case when relkind = 'S' then has_sequence_privilege(oid, 'usage, update') end loop
      execute format('insert into openenv.sequences select %s, last_value, is_called from %s', sequence::oid, sequence);
    end loop;
  end $$`;

/** Makes a template keep a journal of its changes, which its copies then do. */
export async function installJournal(client: pg.ClientBase, user: string): Promise<Table[]> {
  const tables = await tablesOf(client);
  const foreign = tables.find(({ isOwned }) => !isOwned);
  if (foreign) {
    throw new StartupError(
      `${user}'s role must own each table that it may change, to note and undo the changes: alter table ${foreign.name} owner to ${pg.escapeIdentifier((client as pg.Client).user ?? '')};`,
    );
  }
  await client.query(JOURNAL);
  for (const table of tables) {
    await client.query(`
      create trigger openenv_rows after insert or update or delete on ${table.name} for each row execute function openenv.note();
      create trigger openenv_truncate before truncate on ${table.name} execute function openenv.note();
      alter table ${table.name} enable always trigger openenv_rows, enable always trigger openenv_truncate;
      ${inKeyOrder(table)}`);
  }
  await client.query(NOTE_SEQUENCES);
  return tables;
}

/** Makes a copy's present rows and sequences those that an undo returns to. */
export async function restartJournal(client: pg.ClientBase): Promise<void> {
  await client.query(`truncate openenv.journal, openenv.sequences; ${NOTE_SEQUENCES}`);
}

/** Puts the tables that have been written to in the order in which an undo would leave them. Tells whether there were any. */
export async function orderWritten(client: pg.ClientBase, tables: Map<number, Table>): Promise<boolean> {
  const { rows } = await client.query<{ rel: number }>('select distinct rel from openenv.journal order by 1');
  const statements = rows
    .flatMap(({ rel }) => tables.get(rel) ?? [])
    .map(inKeyOrder)
    .join('');
  if (statements) await client.query(statements);
  return statements !== '';
}

/** Moves each of the application's sequences on by an amount of its own, as far as it has room. An undo puts them back. */
export async function skipSequences(client: Pick<pg.Pool, 'query'>): Promise<void> {
  await client.query(`
    select setval(rel, next) from (
      select rel, seqmax, coalesce(pg_sequence_last_value(rel), value)::numeric + seqincrement * (1000 + 37 * row_number() over (order by rel)) as far
      from openenv.sequences join pg_sequence on seqrelid = rel join pg_class c on c.oid = rel join pg_namespace n on n.oid = relnamespace
      where seqincrement > 0 and ${NOT_SYSTEM}) moved, lateral (select least(far, seqmax)::bigint as next) step
    where far < seqmax - 1000`);
}

/**
 * An update moves a row, so after an undo a query with no ORDER BY would give another order than the template does.
 * A small table is therefore rewritten in the order of its key, in both.
 */
export function inKeyOrder({ name, keyIndex, isSmall }: Table): string {
  return isSmall && keyIndex ? `cluster ${name} using ${keyIndex};` : '';
}

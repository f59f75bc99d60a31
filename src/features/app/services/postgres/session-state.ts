// Reads a session's state from one backend, and gives it to another.
import { statementsIn } from '../../../../world/postgres/clock-sql.js';
import type { Backend } from './backend.js';
import { parseStatement } from './wire.js';

/** Keeps a start-up message within PostgreSQL's limit. */
const MAX_SEQUENCES = 200;

/** Texts are in hexadecimal, which no `client_encoding` changes. */
const hex = (text: string, encoding = "'UTF8'") => `encode(convert_to(${text}, ${encoding}), 'hex')`;
const fromHex = (digits: string) => `pg_catalog.convert_from(pg_catalog.decode('${digits}', 'hex'), 'UTF8')`;
const AS_SENT = "current_setting('client_encoding')";

/**
 * It has no SET clause, which would hide the session's own value. PostgreSQL doesn't tell how often a lock is held,
 * so `unlocks` counts that by giving it up.
 */
export const SESSION_FUNCTION = `
  create or replace function openenv_clock.session(names text[], unlocks boolean) returns text language plpgsql security definer as $$
  declare
    each record; tie text; drawn jsonb := '{}'; locks text[] := '{}'; is_held boolean;
  begin
    for each in select seqrelid, seqcache from pg_sequence where has_sequence_privilege(seqrelid, 'select, usage') loop
      begin
        drawn := drawn || jsonb_build_object(each.seqrelid, pg_catalog.currval(each.seqrelid)::text);
        if each.seqcache > 1 then tie := 'has cached values of a sequence'; end if;
      exception when object_not_in_prerequisite_state or feature_not_supported then end;
    end loop;
    begin
      drawn := drawn || jsonb_build_object('last', pg_catalog.lastval()::text);
    exception
      when object_not_in_prerequisite_state then null;
      when insufficient_privilege then tie := 'has drawn from a sequence of another role';
    end;
    if pg_my_temp_schema() <> 0 then
      if exists (select from pg_depend where refclassid = 'pg_namespace'::regclass and refobjid = pg_my_temp_schema()) then
        tie := 'has a temporary table';
      end if;
    end if;
    if exists (select from pg_cursor() where is_holdable) then tie := 'has a cursor WITH HOLD'; end if;
    for each in select case mode when 'ShareLock' then '_shared' else '' end || case objsubid
        when 1 then format('(%L::int8)', classid::int8 << 32 | objid::int8) else format('(%L::int4, %L::int4)', classid::int4, objid::int4) end as call
      from pg_lock_status() where locktype = 'advisory' and pid = pg_catalog.pg_backend_pid()
    loop
      if not unlocks then tie := 'holds an advisory lock'; exit; end if;
      loop
        execute 'select pg_advisory_unlock' || each.call into is_held;
        exit when not is_held;
        locks := locks || each.call;
      end loop;
    end loop;
    return ${hex(`(with settings as materialized (select name, setting, source, context from pg_show_all_settings())
      select json_build_object('tie', tie, 'drawn', drawn, 'locks', locks,
      'isPrivileged', exists (select from settings where source = 'session' and context <> 'user'),
      'channels', array(select ${hex('name')} from pg_listening_channels() name),
      'statements', array(select json_build_object('name', ${hex('name', AS_SENT)}, 'sql', ${hex('statement', AS_SENT)},
        'types', parameter_types::oid[]::int8[], 'isSql', from_sql) from pg_prepared_statement() order by prepare_time),
      'settings', array(select array[${hex('name')}, ${hex('value')}] from (
        select 1 as place, name, setting as value from settings
          where source = 'session' and name not in ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable')
        union all select 0, name, current_setting(name, true) from unnest(names) name where name not in (select lower(s.name) from settings s)
        union all select 2, 'session_authorization', session_user
        union all select 3, 'role', current_setting('role')) found where value is not null order by place)))::text`)};
  end $$`;

interface Found {
  tie: string | null;
  drawn: Record<string, string>;
  locks: string[];
  /** Whether it has a setting that not every role may make. */
  isPrivileged: boolean;
  channels: string[];
  statements: { name: string; sql: string; types: number[]; isSql: boolean }[];
  settings: [name: string, value: string][];
}

export interface SessionState {
  /** Why it can't move to another backend. It follows "a connection to PostgreSQL". */
  tie?: string;
  /** Whether it has an effect while it is idle, by LISTEN or a lock, and so must have a backend. */
  needsBackend: boolean;
  /** What a new backend runs first. */
  setup: string[];
  /** The Parse of each statement of the protocol, by name. */
  statements: Map<string, Buffer>;
  /** The values of `currval` by the sequence's oid, and that of `lastval` as `last`. */
  drawn: Record<string, string>;
}

export const NEW_SESSION: SessionState = { needsBackend: false, setup: [], statements: new Map(), drawn: {} };

interface Inquiry {
  /** Of the custom settings that it may have. */
  names: Iterable<string>;
  /** Whether the backend is to end in any case. Only then are its locks read. */
  isLast: boolean;
  /** What the session has drawn on earlier backends. */
  drawn: SessionState['drawn'];
}

export async function readSession(backend: Backend, inquiry: Inquiry): Promise<SessionState> {
  const names = [...inquiry.names].map((name) => fromHex(Buffer.from(name, 'latin1').toString('hex')));
  const reply = await backend.ask(
    `select openenv_clock.session(array[${names.join(', ')}]::pg_catalog.text[], ${inquiry.isLast})`,
  );
  const found = JSON.parse(Buffer.from(reply, 'hex').toString()) as Found;
  const asSent = (digits: string) => Buffer.from(digits, 'hex').toString('latin1');
  const statements = found.statements.map((each) => ({
    ...each,
    name: asSent(each.name),
    sql: asSent(each.sql),
  }));
  const prepares = statements.filter(({ isSql }) => isSql).map(({ name, sql }) => prepareIn(sql, name));
  const drawn = { ...inquiry.drawn, ...found.drawn };
  const ties = [
    found.tie,
    found.isPrivileged && !backend.isSuperuser && 'has a setting that only a superuser may make',
    prepares.includes(undefined) && "has a PREPARE that can't be told from the SQL around it",
    Object.keys(drawn).length > MAX_SEQUENCES && `has drawn from over ${MAX_SEQUENCES} sequences`,
  ];
  const settings = found.settings.map(
    ([name, value]) => `pg_catalog.set_config(${fromHex(name)}, ${fromHex(value)}, false)`,
  );
  return {
    tie: ties.find((tie) => typeof tie === 'string'),
    needsBackend: found.channels.length + found.locks.length > 0,
    setup: [
      ...found.channels.map((name) => `listen ${identifierOf(name)}`),
      `select ${[...found.locks.map((call) => `pg_catalog.pg_advisory_lock${call}`), ...settings].join(', ')}`,
      ...prepares.flatMap((sql) => sql ?? []),
    ],
    statements: new Map(
      statements.flatMap(({ name, sql, types, isSql }) =>
        isSql ? [] : [[name, parseStatement(name, sql, types)]],
      ),
    ),
    drawn,
  };
}

/** In ASCII, which every encoding has. */
function identifierOf(digits: string): string {
  const codes = [...Buffer.from(digits, 'hex').toString()].map((letter) => letter.codePointAt(0) as number);
  return `U&"${codes.map((code) => `\\+${code.toString(16).padStart(6, '0')}`).join('')}"`;
}

/** PostgreSQL keeps the whole query that had a PREPARE, whose other statements must not run again. */
function prepareIn(query: string, name: string): string | undefined {
  const matching = statementsIn(query).filter((sql) => {
    const [, quoted, plain] = /^prepare\s+(?:"((?:[^"]|"")+)"|([\w$]+))/i.exec(sql) ?? [];
    return (quoted?.replaceAll('""', '"') ?? plain?.toLowerCase()) === name;
  });
  return matching.length === 1 ? matching[0] : undefined;
}

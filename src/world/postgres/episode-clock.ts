import type pg from 'pg';
import { KEYWORD_TYPES, onEpisodeClock, UUID_VERSIONS } from './clock-sql.js';
import { NOT_SYSTEM } from './tables.js';

const define = (name: string, type: string, body: string, volatility = 'volatile', parameter = '') =>
  `create function openenv_clock."${name}"(${parameter}) returns ${type} language sql ${volatility} as $$ select ${body} $$;`;

/** 64 hexadecimal digits, from the episode's seed and `draw`. */
const digits = (draw: string) =>
  `encode(sha256(convert_to(concat(coalesce(nullif(current_setting('openenv.seed', true), ''), openenv_clock.stored_seed()), ':', ${draw}), 'UTF8')), 'hex')`;

/** A session that has moved to another backend brings what it had drawn in the setting `openenv.drawn`. */
const defineDrawn = (name: string, parameter: string, argument: string, key: string) => `
  create function openenv_clock.${name}(${parameter}) returns bigint language plpgsql strict as $$
  declare earlier bigint := nullif(current_setting('openenv.drawn', true), '')::jsonb ->> ${key};
  begin
    return pg_catalog.${name}(${argument});
  exception when object_not_in_prerequisite_state then
    if earlier is null then raise; end if;
    return earlier;
  end $$;`;

const NOW = 'openenv_clock.now()';

const FUNCTIONS = [
  'create schema openenv_clock; create sequence openenv_clock.draws; create sequence openenv_clock.other_draws;',
  'grant usage on schema openenv_clock to public; grant usage on all sequences in schema openenv_clock to public;',
  // For connections that are not ours, and so have no settings. The readers are apart, so that `now` can be inlined.
  'create table openenv_clock.episode as select null::timestamptz as now, make_interval() as ahead, null::text as seed; grant select on openenv_clock.episode to public;',
  define(
    'stored_now',
    'timestamptz',
    'coalesce(now, pg_catalog.now() + ahead) from openenv_clock.episode',
    'stable',
  ),
  define('stored_seed', 'text', 'seed from openenv_clock.episode', 'stable'),
  define(
    'now',
    'timestamptz',
    "coalesce(nullif(current_setting('openenv.now', true), '')::timestamptz, openenv_clock.stored_now())",
    'stable',
  ),
  ...['transaction', 'statement', 'clock'].map((kind) =>
    define(`${kind}_timestamp`, 'timestamptz', NOW, 'stable'),
  ),
  ...Object.entries(KEYWORD_TYPES).map(([keyword, type]) =>
    define(keyword, type, `${NOW}::${type}`, 'stable'),
  ),
  define(
    'gen_random_uuid',
    'uuid',
    `overlay(overlay(left(${digits("nextval('openenv_clock.draws')")}, 32) placing '4' from 13) placing '8' from 17)::uuid`,
  ),
  ...['yesterday', 'today', 'tomorrow'].map((day, at) =>
    define(day, 'timestamptz', `(${NOW}::date + ${at - 1})::timestamptz`, 'stable'),
  ),
  define('timeofday', 'text', `to_char(${NOW}, 'Dy Mon DD HH24:MI:SS.US YYYY TZ')`, 'stable'),
  // With one argument it counts from today. Only the `search_path` tells that from the other kinds of `age`.
  ...['timestamp', 'timestamptz'].map((type) =>
    define('age', 'interval', `pg_catalog.age(${NOW}::date::${type}, $1)`, 'stable', type),
  ),
  // The time stands still within a step, so a count after it keeps the ids in order.
  define(
    'uuidv7',
    'uuid',
    `concat(lpad(to_hex(floor(extract(epoch from ${NOW}) * 1000)::bigint), 12, '0'), '7',
       overlay(lpad(to_hex(n), 6, '0') placing '8' from 4 for 0), left(${digits('n')}, 12))::uuid from nextval('openenv_clock.draws') n`,
  ),
  ...Object.entries(UUID_VERSIONS).map(([name, version]) =>
    define(name, 'uuid', `openenv_clock.${version === 7 ? 'uuidv7' : 'gen_random_uuid'}()`),
  ),
  define(
    'gen_random_bytes',
    'bytea',
    `substr(string_agg(decode(${digits("-nextval('openenv_clock.other_draws')")}, 'hex'), ''), 1, $1) from generate_series(1, $1, 32)`,
    'volatile',
    'int',
  ),
  defineDrawn('currval', 'regclass', '$1', '$1::oid::text'),
  defineDrawn('lastval', '', '', "'last'"),
  // A read-only transaction can't draw from a sequence.
  define(
    'random',
    'float8',
    `case when current_setting('transaction_read_only')::boolean then pg_catalog.random()
       else ('x' || left(${digits("-nextval('openenv_clock.other_draws')")}, 13))::bit(52)::bigint / 2 ^ 52 end`,
  ),
].join('\n');

const ours = (owner: string) => `${NOT_SYSTEM} and pg_has_role(${owner}, 'usage')`;
const TABLE = 'pg_class c join pg_namespace n on n.oid = c.relnamespace';
const DOMAIN = 'pg_type t join pg_namespace n on n.oid = t.typnamespace';

/** Each place where PostgreSQL keeps an expression. `head` and `body` together are the statement that sets it anew. */
const EXPRESSIONS = [
  `select format('alter table only %I.%I alter column %I set default ', nspname, relname, attname) as head, pg_get_expr(adbin, adrelid) as body
   from ${TABLE} join pg_attrdef on adrelid = c.oid join pg_attribute on attrelid = adrelid and attnum = adnum
   where relkind in ('r', 'p') and attgenerated = '' and ${ours('relowner')}`,
  `select format('create or replace view %I.%I %s as ', nspname, relname, 'with (' || array_to_string(reloptions, ', ') || ')'), pg_get_viewdef(c.oid)
   from ${TABLE} where relkind = 'v' and ${ours('relowner')}`,
  // The seed's rows were checked at another time, and need not pass at the episode's.
  `select format('alter table %I.%I drop constraint %I, add constraint %3$I ', nspname, relname, conname), pg_get_constraintdef(k.oid) || ' not valid'
   from ${TABLE} join pg_constraint k on conrelid = c.oid where contype = 'c' and coninhcount = 0 and ${ours('relowner')}`,
  `select format('alter domain %I.%I drop constraint %I; alter domain %1$I.%2$I add constraint %3$I ', nspname, typname, conname), pg_get_constraintdef(k.oid) || ' not valid'
   from ${DOMAIN} join pg_constraint k on contypid = t.oid where contype = 'c' and ${ours('typowner')}`,
  `select format('alter domain %I.%I set default ', nspname, typname), pg_get_expr(typdefaultbin, 0)
   from ${DOMAIN} where typtype = 'd' and typdefaultbin is not null and ${ours('typowner')}`,
  `select format('alter policy %I on %I.%I', polname, nspname, relname),
     concat(' using (' || pg_get_expr(polqual, polrelid) || ')', ' with check (' || pg_get_expr(polwithcheck, polrelid) || ')')
   from ${TABLE} join pg_policy on polrelid = c.oid where ${ours('relowner')}`,
  `select 'create or replace ', substr(pg_get_ruledef(r.oid), length('create  '))
   from ${TABLE} join pg_rewrite r on ev_class = c.oid where rulename <> '_RETURN' and ${ours('relowner')}`,
  `select format('drop trigger %I on %I.%I; ', tgname, nspname, relname), pg_get_triggerdef(g.oid)
   from ${TABLE} join pg_trigger g on tgrelid = c.oid where tgqual is not null and tgparentid = 0 and tgenabled = 'O' and ${ours('relowner')}`,
  `select '', pg_get_functiondef(p.oid)
   from pg_proc p join pg_namespace n on n.oid = pronamespace join pg_language l on l.oid = prolang
   where prokind in ('f', 'p') and lanname in ('sql', 'plpgsql') and ${ours('proowner')}`,
].join(' union all ');

/** Makes a template follow the time and seed that each connection sets, or else those of `setClock`, and gives the `search_path` that it needs. */
export async function installClock(client: pg.ClientBase): Promise<string> {
  const { rows: expressions } = await client.query<{ head: string; body: string }>(EXPRESSIONS);
  // The path is for `age`, and for SQL that no rewriting sees, such as a statement that a function puts together.
  const { rows } = await client.query<{ search_path: string; isInstalled: boolean }>(
    `select current_setting('search_path') as search_path, to_regnamespace('openenv_clock') is not null as "isInstalled"`,
  );
  const own =
    rows[0]?.search_path.split(/,\s*/).filter((schema) => !/^(pg_catalog|openenv_clock|"")?$/.test(schema)) ??
    [];
  const path = [...own, 'openenv_clock', 'pg_catalog'].join(', ');
  if (!rows[0]?.isInstalled) await client.query(FUNCTIONS);
  await client.query(
    "select set_config('search_path', $1, false), set_config('check_function_bodies', 'off', false)",
    [path],
  );
  for (const { head, body } of expressions) {
    const rewritten = onEpisodeClock(body, true);
    if (rewritten !== body || /\bage\(/.test(body)) await client.query(head + rewritten);
  }
  return path;
}

/** Sets the time and seed of every connection to a database. With no start, the offset counts from the real time. */
export async function setClock(
  client: pg.ClientBase,
  { startMs, offsetMs, seed }: { startMs?: number; offsetMs: number; seed: string },
): Promise<void> {
  const now = startMs === undefined ? null : new Date(startMs + offsetMs).toISOString();
  await client.query('update openenv_clock.episode set now = $1, ahead = $2, seed = $3', [
    now,
    `${offsetMs} ms`,
    seed,
  ]);
}

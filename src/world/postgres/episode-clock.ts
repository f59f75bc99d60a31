import type pg from 'pg';
import { NOT_SYSTEM } from './tables.js';

const NOW = 'openenv_clock.now()';

/** They have the names of PostgreSQL's own, and are found first by a query that names no schema. */
const FUNCTIONS = `
  create schema openenv_clock;
  grant usage on schema openenv_clock to public;
  create sequence openenv_clock.draws;
  grant usage on sequence openenv_clock.draws to public;
  create function ${NOW} returns timestamptz language sql stable
    as $$ select coalesce(nullif(current_setting('openenv.now', true), '')::timestamptz, pg_catalog.now()) $$;
  ${['transaction', 'statement', 'clock'].map((kind) => `create function openenv_clock.${kind}_timestamp() returns timestamptz language sql stable as $$ select ${NOW} $$;`).join('\n')}
  create function openenv_clock.gen_random_uuid() returns uuid language sql as $$
    select overlay(overlay(left(encode(sha256(convert_to(concat(current_setting('openenv.seed', true), ':', nextval('openenv_clock.draws')), 'UTF8')), 'hex'), 32)
      placing '4' from 13) placing '8' from 17)::uuid $$;`;

const REPLACEMENTS: [RegExp, string][] = [
  [/^(now|(transaction|statement|clock)_timestamp)\(\)|^CURRENT_TIMESTAMP/, NOW],
  [/^LOCALTIMESTAMP/, `(${NOW}::timestamp)`],
  [/^CURRENT_DATE/, `(${NOW}::date)`],
  [/^CURRENT_TIME/, `(${NOW}::timetz)`],
  [/^LOCALTIME/, `(${NOW}::time)`],
  [/^(\w+\.)?(gen_random_uuid|uuid_generate_v(1|1mc|4)|uuidv[47])\(\)/, 'openenv_clock.gen_random_uuid()'],
];

/** An expression as PostgreSQL prints it, with the episode's time and chance in place of the real ones. */
function following(expression: string): string {
  return expression.replace(
    /'(?:[^']|'')*'|"(?:[^"]|"")*"|[\w.]+\(\)|\b(?:CURRENT_(?:DATE|TIME|TIMESTAMP)|LOCALTIME(?:STAMP)?)\b(?:\(\d\))?/g,
    (token) => REPLACEMENTS.find(([pattern]) => pattern.test(token))?.[1] ?? token,
  );
}

/** A default or a view is bound to its functions when it is made, so those that read the time are made again. */
const BOUND = `
  select format('alter table only %I.%I alter column %I set default ', n.nspname, c.relname, attname) as head, pg_get_expr(adbin, adrelid) as body
  from pg_attrdef join pg_attribute on attrelid = adrelid and attnum = adnum join pg_class c on c.oid = adrelid join pg_namespace n on n.oid = c.relnamespace
  where c.relkind in ('r', 'p') and attgenerated = '' and ${NOT_SYSTEM} and pg_has_role(c.relowner, 'usage')
  union all
  select format('create or replace view %I.%I %s as ', n.nspname, c.relname, 'with (' || array_to_string(c.reloptions, ', ') || ')'), pg_get_viewdef(c.oid)
  from pg_class c join pg_namespace n on n.oid = c.relnamespace
  where c.relkind = 'v' and ${NOT_SYSTEM} and pg_has_role(c.relowner, 'usage')`;

/** Makes a template follow the time and seed that each connection sets, and gives the `search_path` that it needs. */
export async function installClock(client: pg.ClientBase): Promise<string> {
  await client.query(FUNCTIONS);
  for (const { head, body } of (await client.query<{ head: string; body: string }>(BOUND)).rows)
    if (following(body) !== body) await client.query(head + following(body));
  const { rows } = await client.query<{ search_path: string }>('show search_path');
  const own = rows[0]?.search_path.split(/,\s*/).filter((schema) => !/^(pg_catalog|"")?$/.test(schema)) ?? [];
  return [...own, 'openenv_clock', 'pg_catalog'].join(', ');
}

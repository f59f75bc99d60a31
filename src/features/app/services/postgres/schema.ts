import type pg from 'pg';
import type { Fields } from '../../../../protocol/wire.js';
import { NOT_SYSTEM } from '../../../../world/postgres/tables.js';
import type { Rows } from '../rows.js';

export const SCHEMA_TABLE = '@schema';

/** A table's definition has its constraints and indexes. A table's own row has no `name`. */
const QUERY = `
  with tables as (
    select c.*, case n.nspname when 'public' then relname::text else n.nspname || '.' || relname end as label
    from pg_class c join pg_namespace n on n.oid = relnamespace where relkind in ('r', 'p', 'v', 'm', 'f') and ${NOT_SYSTEM})
  select 'table' as kind, label as table, null as name, concat_ws('; ',
      case when relkind in ('v', 'm') then pg_get_viewdef(t.oid) end,
      (select string_agg(pg_get_constraintdef(k.oid), '; ' order by conname) from pg_constraint k where conrelid = t.oid and contype <> 'n'),
      (select string_agg(pg_get_indexdef(indexrelid), '; ' order by pg_get_indexdef(indexrelid)) from pg_index
        where indrelid = t.oid and not exists (select from pg_constraint where conindid = indexrelid and conrelid = t.oid)),
      case when relrowsecurity then 'ROW LEVEL SECURITY' end) as definition
    from tables t
  union all select 'column', label, attname::text, concat(format_type(atttypid, atttypmod),
      case when attnotnull then ' NOT NULL' end, ' DEFAULT ' || pg_get_expr(adbin, adrelid))
    from tables t join pg_attribute on attrelid = t.oid left join pg_attrdef on adrelid = t.oid and adnum = attnum
    where attnum > 0 and not attisdropped
  union all select 'policy', label, policyname::text, concat(permissive, ' FOR ', cmd, ' TO ', array_to_string(roles, ', '),
      ' USING (' || qual || ')', ' WITH CHECK (' || with_check || ')')
    from tables t join pg_namespace n on n.oid = relnamespace join pg_policies on schemaname = nspname and tablename = relname`;

/** The database's tables, columns and policies, as the rows of `@schema`. */
export async function schemaOf(client: pg.ClientBase): Promise<Rows> {
  const { rows } = await client.query<Fields>(QUERY);
  return new Map(
    rows.map((row) => [JSON.stringify([row.table, row.name !== null, row.kind, row.name]), row]),
  );
}

import type pg from 'pg';
import { NOT_SYSTEM } from './tables.js';

/** Sets a setting whose name has a dot, such as `app.org`. No RESET makes one unknown again: it stays as ''. */
export const SETS_CUSTOM = /set_config|\bset\s+(local\s+|session\s+)?"?\w+"?\./i;

/** What an episode can change in a copy of a template without the journal noticing. */
export interface BlindSpots {
  /** Other roles' tables, which can have no trigger of ours, and to which some way leads. */
  tables: string[];
  hasLargeObjects: boolean;
  /** Whether a function may leave a custom setting on a connection. */
  hasSettingFunctions: boolean;
}

const QUERY = String.raw`
  with recursive
    functions as (select p.* from pg_proc p join pg_namespace n on n.oid = pronamespace where ${NOT_SYSTEM}),
    -- A view writes with its owner's rights.
    viewed (oid) as (
      select c.oid from pg_class c join pg_namespace n on n.oid = relnamespace
      where relkind = 'v' and ${NOT_SYSTEM} and not pg_has_role(relowner, 'usage') and has_table_privilege(c.oid, 'insert, update, delete')
      union select refobjid from viewed join pg_rewrite r on ev_class = viewed.oid join pg_depend on objid = r.oid and classid = 'pg_rewrite'::regclass)
  select
    array(
      select format('%I.%I', nspname, relname) from pg_class c join pg_namespace n on n.oid = relnamespace
      where relkind in ('r', 'p') and ${NOT_SYSTEM} and not pg_has_role(relowner, 'usage') and (
        exists (select from pg_roles r where pg_has_role(r.oid, 'member') and (has_any_column_privilege(r.oid, c.oid, 'insert, update') or has_table_privilege(r.oid, c.oid, 'delete, truncate')))
        or c.oid in (table viewed)
        or exists (select from pg_constraint where conrelid = c.oid and (confdeltype in ('c', 'n', 'd') or confupdtype in ('c', 'n', 'd'))
          and has_table_privilege(confrelid, 'update, delete'))
        or exists (select from functions f where prosecdef and has_table_privilege(proowner, c.oid, 'insert, update, delete')
          and pg_get_functiondef(f.oid) ~* '\m(insert|update|delete|truncate|merge|execute|perform|call)\M'))
      order by 1) as tables,
    exists (select from pg_largeobject_metadata) as "hasLargeObjects",
    exists (select from functions where case when prokind in ('f', 'p') then pg_get_functiondef(oid) ~* $1 end) as "hasSettingFunctions"`;

export async function blindSpotsOf(client: pg.ClientBase): Promise<BlindSpots> {
  const { rows } = await client.query<BlindSpots>(QUERY, [SETS_CUSTOM.source.replace('\\b', '\\m')]);
  return rows[0] as BlindSpots;
}

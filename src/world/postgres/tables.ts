import type pg from 'pg';
import type { TableKeys } from '../world.js';

/** A table that holds rows: a plain one, or a partition. Its own names but `label` are quoted for SQL. */
export interface Table extends TableKeys {
  oid: number;
  name: string;
  /** What `changes` calls it: a partition's root, with its schema unless that is `public`. */
  label: string;
  key: string[];
  keyIndex: string | null;
  /** The columns of type `numeric`, by their own names. */
  numeric: string[];
  insertable: string[];
  updatable: string[];
  /** For each virtual generated column, its name as text and then its expression. A trigger sees no value of one. */
  virtual: string[];
  /** The application's own, which must not fire while a change is undone. */
  triggers: { name: string; isAlways: boolean }[];
  isSmall: boolean;
  isOwned: boolean;
  /** Whether its row security holds for its owner too, and so would hide rows from an undo. */
  isForced: boolean;
}

/** Rewriting a table up to this size costs about what a statement does. */
const SMALL_BYTES = 128 * 1024;

export const NOT_SYSTEM = "n.nspname !~ '^(pg_|information_schema$|openenv$|openenv_clock$)'";

/** A constant default, such as 'en', generates nothing. */
const IS_GENERATED = `(attidentity <> '' or exists (select from pg_attrdef where adrelid = c.oid and adnum = a.attnum and pg_get_expr(adbin, adrelid) ~ '^[^'']*[(]'))`;

const columns = (condition: string) =>
  `array(select quote_ident(attname) from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = '' and ${condition} order by attnum)`;

const key = (name: string, condition = 'true') =>
  `array(select ${name} from unnest(i.indkey::int2[]) with ordinality k(attnum, place) join pg_attribute a on a.attrelid = c.oid and a.attnum = k.attnum
     where place <= i.indnkeyatts and ${condition} order by place)`;

/** Every table that the role can change. */
export async function tablesOf(client: pg.ClientBase): Promise<Table[]> {
  const { rows } = await client.query<{ table: Table }>(`
    select to_jsonb(t) as table from (
      select c.oid::bigint, format('%I.%I', n.nspname, c.relname) as name,
        case rn.nspname when 'public' then r.relname::text else rn.nspname || '.' || r.relname end as label,
        ${key('attname::text')} as "keyNames", ${key('quote_ident(attname)')} as key,
        ${key('attname::text', IS_GENERATED)} as generated,
        (select coalesce(jsonb_object_agg(attname, case fn.nspname when 'public' then f.relname::text else fn.nspname || '.' || f.relname end), '{}')
          from pg_constraint k join pg_attribute on attrelid = conrelid and attnum = any (conkey)
            join pg_class f on f.oid = coalesce(pg_partition_root(confrelid), confrelid) join pg_namespace fn on fn.oid = f.relnamespace
          where conrelid = c.oid and contype = 'f') as "references",
        (select quote_ident(relname) from pg_class where oid = i.indexrelid) as "keyIndex",
        array(select attname::text from pg_attribute join pg_type y on y.oid = atttypid
          where attrelid = c.oid and not attisdropped and 'numeric'::regtype in (y.oid, typbasetype)) as numeric,
        ${columns('true')} as insertable, ${columns("attidentity <> 'a'")} as updatable,
        array(select format('%L, (%s)::%s', attname, pg_get_expr(adbin, adrelid), format_type(atttypid, atttypmod))
          from pg_attribute join pg_attrdef on adrelid = attrelid and adnum = attnum where attrelid = c.oid and attgenerated = 'v') as virtual,
        array(select jsonb_build_object('name', quote_ident(tgname), 'isAlways', tgenabled = 'A') from pg_trigger
          where tgrelid = c.oid and not tgisinternal and tgname not in ('openenv_rows', 'openenv_truncate') and tgenabled in ('O', 'A')) as triggers,
        pg_relation_size(c.oid) <= ${SMALL_BYTES} as "isSmall", pg_has_role(c.relowner, 'usage') as "isOwned",
        c.relrowsecurity and c.relforcerowsecurity as "isForced"
      from pg_class c join pg_namespace n on n.oid = c.relnamespace
        join pg_class r on r.oid = coalesce(pg_partition_root(c.oid), c.oid) join pg_namespace rn on rn.oid = r.relnamespace
        left join pg_index i on i.indrelid = c.oid and i.indisprimary
      where c.relkind = 'r' and ${NOT_SYSTEM} and has_table_privilege(c.oid, 'insert, update, delete, truncate')
    ) t`);
  return rows.map(({ table }) => table);
}

import type pg from 'pg';
import { isLongDecimal } from '../../authoring/changes/values.js';
import { parseExact } from '../../protocol/json.js';
import type { Change } from '../../protocol/replies.js';
import type { Fields } from '../../protocol/wire.js';
import type { Table } from './tables.js';

function withVirtualColumns({ oid, name, virtual }: Table): string {
  return virtual.length === 0
    ? ''
    : ` || case when net.rel = ${oid} then (select jsonb_build_object(${virtual.join(', ')}) from jsonb_populate_record(null::${name}, net.data) stored) else '{}' end`;
}

const netChanges = (tables: Table[]) => `
  select label, key::text, (net.data${tables.map(withVirtualColumns).join('')})::text as data, n,
    (select jsonb_object_agg(name, net.data ->> name) from jsonb_array_elements_text(numerics) name)::text as decimals from (
    select label, numerics, min(rel) as rel, data, sum(sign)::int as n,
      case when keys <> '[]' then (select jsonb_agg(data -> name order by place) from jsonb_array_elements_text(keys) with ordinality k(name, place)) end as key
    from openenv.journal join jsonb_to_recordset($1) as t(oid oid, label text, keys jsonb, numerics jsonb) on t.oid = rel
    where pg_visible_in_snapshot(xid, $2) is not true
    group by label, keys, numerics, data having sum(sign) <> 0) net
  order by label collate "C", net.key, n > 0, net.data`;

/** A `numeric` must compare exactly, where a float need only be close. So one with many digits stays text. */
function longDecimalsIn(json: string | null): Fields {
  const decimals = Object.entries(JSON.parse(json ?? '{}') as Record<string, string | null>);
  const trimmed = decimals.map(([name, text]) => [name, text?.replace(/(?<=\.\d*)0+$/, '')] as const);
  return Object.fromEntries(trimmed.filter(([, text]) => isLongDecimal(text)));
}

/** Names the transactions that have committed so far. */
export async function snapshotOf(client: Pick<pg.Pool, 'query'>): Promise<string | undefined> {
  return (await client.query<{ snapshot: string }>('select pg_current_snapshot()::text as snapshot')).rows[0]
    ?.snapshot;
}

/** Those that the snapshot `since` lacks, by table and then by key. In a table with no key, an update appears as a delete and an insert. */
export async function changesIn(
  client: Pick<pg.Pool, 'query'>,
  tablesByOid: Map<number, Table>,
  since?: string,
): Promise<Change[]> {
  const tables = [...tablesByOid.values()];
  const known = tables.map(({ oid, label, keyNames, numeric }) => ({
    oid,
    label,
    keys: keyNames,
    numerics: numeric,
  }));
  const { rows } = await client.query<{
    label: string;
    key: string | null;
    data: string;
    n: number;
    decimals: string | null;
  }>(netChanges(tables), [JSON.stringify(known), since]);
  const changes: Change[] = [];
  rows.forEach(({ label: table, key, data, n, decimals }, index) => {
    const row = { ...(parseExact(data) as Fields), ...longDecimalsIn(decimals) };
    const previous = rows[index - 1];
    if (n > 0 && key !== null && previous?.label === table && previous.key === key && previous.n < 0)
      (changes.at(-1) as Change).after = row;
    else
      for (let count = 0; count < Math.abs(n); count++)
        changes.push({ table, before: n < 0 ? row : null, after: n < 0 ? null : row });
  });
  return changes;
}

/** The tables that have changed since the snapshot `since`, and the snapshot of now. */
export async function tablesWritten(
  client: Pick<pg.Pool, 'query'>,
  since?: string,
): Promise<{ oids: number[]; snapshot?: string }> {
  const { rows } = await client.query<{ oids: number[]; snapshot: string }>(
    `select pg_current_snapshot()::text as snapshot, array(
       select distinct rel from openenv.journal where pg_visible_in_snapshot(xid, $1) is not true
       group by rel, text having sum(sign) <> 0) as oids`,
    [since],
  );
  return rows[0] ?? { oids: [] };
}

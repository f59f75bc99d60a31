import type pg from 'pg';

/** Enough for one episode's whole pool of the usual ten, and the server's own connection. */
const MAX_RESERVE = 12;
/** How far another server that has less than its share can grow between two censuses. */
const HEADROOM = 10;
/** A session, and the server's own connection beside it. */
const MIN_LIMIT = 2;

/** How many backends one server's databases may have, those that they have now included. */
export interface Room {
  /** All that PostgreSQL would allow. */
  limit: number;
  /** What is left after a reserve, and after room for other servers of ours. */
  shared: number;
  /** What to raise for more. */
  bound: string;
}

interface Census {
  total: number;
  roleLimit: number;
  /** `owner` names the server of ours whose backend it is, where that shows. */
  backends: { owner: string | null; isOurRole: boolean; isCopy: boolean }[];
}

/** Another role's `backend_type` is hidden. Of the processes with a database, only autovacuum has no user. */
const QUERY = `
  select current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
      - coalesce(current_setting('reserved_connections', true)::int, 0) as total,
    (select case when rolsuper then -1 else rolconnlimit end from pg_roles where rolname = session_user) as "roleLimit",
    (select json_agg(json_build_object('isOurRole', usename = session_user, 'isCopy', starts_with(datname, 'openenv_'),
        'owner', coalesce(substring(datname from $1), substring(application_name from $1))))
      from pg_stat_activity where datname is not null and usename is not null and coalesce(backend_type, 'client backend') = 'client backend') as backends`;

/** `unopened` is how many more connections the server may yet need outside its databases. */
export async function roomOf(client: pg.ClientBase, owner: string, unopened: number): Promise<Room> {
  const { rows } = await client.query<Census>(QUERY, ['^openenv_[0-9a-z]{9}_[0-9a-f]{8}']);
  const { total, roleLimit, backends } = rows[0] as Census;
  const others = backends.filter((each) => each.owner !== owner || !each.isCopy);
  const ofServer = total - others.length;
  const ofRole = roleLimit < 0 ? Infinity : roleLimit - others.filter(({ isOurRole }) => isOurRole).length;
  const limit = Math.max(MIN_LIMIT, Math.min(ofServer, ofRole) - unopened);

  const servers = new Set(others.flatMap((each) => (each.owner && each.owner !== owner ? each.owner : [])));
  const uses = [...servers].map((name) => others.filter((each) => each.owner === name && each.isCopy).length);
  const all = uses.reduce((sum, use) => sum + use, limit);
  const reserve = Math.min(MAX_RESERVE, Math.ceil(all / 3));
  const share = Math.floor((all - reserve) / (servers.size + 1));
  const headroom = uses.reduce((sum, use) => sum + Math.min(HEADROOM, Math.max(0, share - use)), 0);
  return {
    limit,
    shared: Math.max(0, limit - reserve - headroom),
    bound: ofRole < ofServer ? "the CONNECTION LIMIT of PostgreSQL's role" : "PostgreSQL's max_connections",
  };
}

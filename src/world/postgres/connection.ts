import pg from 'pg';
import { messageOf } from '../../protocol/errors.js';

const NO_TLS = /does not support SSL/;
const NEEDS_TLS = /pg_hba\.conf.*(no encryption|SSL off)|SSL.* required/i;

/**
 * A pool whose URL means what it does to psql. By itself `pg` takes `sslmode=require` for `verify-full`,
 * and never falls back between TLS and plain text.
 */
export async function openPostgresPool(url: string, config: pg.PoolConfig): Promise<pg.Pool> {
  const [address, query = ''] = url.split(/\?(.*)/s);
  const parameters = new URLSearchParams(query);
  const mode =
    parameters.get('sslmode') ??
    process.env.PGSSLMODE ??
    (parameters.has('sslrootcert') || parameters.has('sslcert') ? 'require' : 'allow');
  const poolWith = (sslmode: string) => {
    parameters.set('sslmode', sslmode);
    // psql wants a CA's file for the two that verify. `pg` can also use the system's.
    if (/^(require|disable)$/.test(sslmode) || parameters.has('sslrootcert'))
      parameters.set('uselibpqcompat', 'true');
    return new pg.Pool({ ...config, connectionString: `${address}?${parameters.toString()}` });
  };
  if (parameters.has('ssl') && !parameters.has('sslmode'))
    return new pg.Pool({ ...config, connectionString: url });
  if (mode !== 'allow' && mode !== 'prefer') return poolWith(mode);

  const [first, second, cause] =
    mode === 'prefer'
      ? (['require', 'disable', NO_TLS] as const)
      : (['disable', 'require', NEEDS_TLS] as const);
  const probe = poolWith(first);
  try {
    (await probe.connect()).release();
    return poolWith(first);
  } catch (error) {
    if (cause.test(messageOf(error))) return poolWith(second);
    throw error;
  } finally {
    await probe.end();
  }
}

/** Whether an error is of the classes of a broken connection, a lack of resources, a shutdown and a system error. */
export function isLoss({ code = '' }: { code?: string }): boolean {
  // A query that passes a limit of its own, such as `temp_file_limit`, is 53400.
  return /^(08(?!P01)|53(?!400)|57P|58)/.test(code);
}

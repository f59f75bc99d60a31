import pg from 'pg';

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

  const reach = async (sslmode: string) => {
    const probe = poolWith(sslmode);
    try {
      (await probe.connect()).release();
      return poolWith(sslmode);
    } finally {
      await probe.end();
    }
  };
  const prefersTls = mode === 'prefer';
  return reach(prefersTls ? 'require' : 'disable').catch((first: unknown) => {
    if (!mayBeAboutTls(first)) throw first;
    return reach(prefersTls ? 'disable' : 'require').catch((second: unknown) => {
      // A failure that can't be about TLS says more, such as that of a wrong password.
      throw mayBeAboutTls(second) && !prefersTls ? first : second;
    });
  });
}

/** A server with no TLS is an error of `pg` with no code. A refusal of plain text is 28000, or 08P01 from a pooler. */
function mayBeAboutTls(error: unknown): boolean {
  const { code } = error as { code?: string };
  return code === undefined || code === '28000' || code === '08P01';
}

/** Whether an error is of the classes of a broken connection, a lack of resources, a shutdown and a system error. */
export function isLoss({ code = '' }: { code?: string }): boolean {
  // A query that passes a limit of its own, such as `temp_file_limit`, is 53400.
  return /^(08(?!P01)|53(?!400)|57P|58)/.test(code);
}

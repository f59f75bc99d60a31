import type { AppPlan } from '../options.js';
import { FilesSource } from './files/files.js';
import type { ServiceSource } from './service.js';
import { variablesIn } from './variables.js';

/** The services that the options ask for. Each one's code is loaded only by an application that uses it. */
export async function sourcesFor(options: AppPlan): Promise<ServiceSource[]> {
  const uses = (prefix: string) => variablesIn(options.env).some((name) => name.startsWith(prefix));
  const sources: ServiceSource[] = [new FilesSource(options)];
  if (uses('REDIS_')) sources.push((await import('./redis/redis.js')).redisSource(options));
  if (uses('SMTP_')) sources.push((await import('./mail/mailbox.js')).mailSource);
  if (Object.keys(options.outbound).length > 0)
    sources.push((await import('./http/outbound.js')).outboundSource(options.outbound));
  // Last, since no failure may come between its start and the caller's hold on it.
  if (options.database)
    sources.push(await (await import('./postgres/postgres.js')).PostgresSource.of(options.database, options));
  return sources;
}

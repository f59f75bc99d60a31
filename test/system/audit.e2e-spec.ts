import { execFileSync } from 'node:child_process';
import { auditSuite } from '../support/audit-suite.js';
import { startPostgres } from '../support/postgres.js';

auditSuite(async () => {
  const postgres = await startPostgres();
  return { ...postgres, bytes: () => execFileSync('pg_dump', [postgres.url], { encoding: 'utf8' }) };
});

import type pg from 'pg';
import { StartupError } from '../../../../protocol/errors.js';
import { NOT_SYSTEM } from '../../../../world/postgres/tables.js';
import type { AppPlan } from '../../options.js';

interface Secured {
  name: string;
  role: string;
  /** Whether the role is a superuser, or has BYPASSRLS. */
  isExempt: boolean;
  /** The roles that the table's policies are for, where none of those policies is for ours. */
  others: string[] | null;
}

/** The tables with row security whose policies don't hold for our role. */
const BYPASSED = `
  select format('%I.%I', nspname, relname) as name, quote_ident(rolname) as role, rolsuper or rolbypassrls as "isExempt",
    (select array_agg(distinct role::regrole::text) from pg_policy, unnest(polroles) role where polrelid = c.oid
      having bool_and(case role when 0 then false else not pg_has_role(role, 'usage') end)) as others
  from pg_class c join pg_namespace n on n.oid = relnamespace, pg_roles
  where rolname = current_user and relrowsecurity and not row_security_active(c.oid) and ${NOT_SYSTEM} order by 1`;

/** A table's owner bypasses its policies, which production's role may not. So the author must say which is meant. */
export async function applyRowSecurity(client: pg.ClientBase, choice: AppPlan['rowSecurity']): Promise<void> {
  const { rows } = await client.query<Secured>(BYPASSED);
  const [first] = rows;
  if (!first || choice === 'bypass') return;
  if (!choice)
    throw new StartupError(
      `${first.name} has row security, which the application would bypass as ${first.role}, and so see every row. Set app.rowSecurity to 'enforce' if the policies hold for production's role, or else to 'bypass'.`,
    );
  if (first.isExempt)
    throw new StartupError(
      `app.rowSecurity can't be enforced for ${first.role}, which is a superuser or has BYPASSRLS. Put a role with only CREATEDB, which owns the seed, in app.database.`,
    );
  for (const { name, role, others } of rows) {
    if (others)
      throw new StartupError(
        `The policies of ${name} are for ${others.join(', ')}, so ${role} would see no row. Give it production's role: grant ${others[0]} to ${role};`,
      );
    await client.query(`alter table ${name} force row level security`);
  }
}

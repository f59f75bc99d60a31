import { sql } from 'kysely';
import type { ModelLabels } from '../../protocol/labels.js';
import type { Profile } from '../../protocol/runs.js';
import type { Database } from '../store/tables.js';
import { rowsOf, TOTALS, whole, withTimes, type Selection, type TotalsRow } from './selection.js';

interface Kind {
  environment: string;
  version: string;
  model: string | null;
  end_reason: string | null;
  count: number;
}

export async function profileOf(db: Database, episodes: Selection): Promise<Profile> {
  const [totals] = (await rowsOf(db, sql`select ${TOTALS} from ${episodes}`)) as [TotalsRow];
  const kinds = await rowsOf<Kind>(
    db,
    sql`select environment, version, model, end_reason, ${whole(sql`count(*)`)} as count from ${episodes}
        group by 1, 2, 3, 4 order by 1, 2, 3, 4`,
  );
  const endings: Record<string, number> = {};
  const versions = new Map<string, string[]>();
  for (const { environment, version, end_reason, count } of kinds) {
    endings[end_reason ?? 'running'] = (endings[end_reason ?? 'running'] ?? 0) + count;
    versions.set(environment, [...new Set(versions.get(environment)).add(version)]);
  }
  const models = new Set(kinds.flatMap(({ model }) => model ?? []));
  return {
    environments: [...versions.keys()],
    versions: Object.fromEntries(versions),
    models: [...models].map((json) => JSON.parse(json) as ModelLabels),
    ...withTimes(totals),
    endings,
  };
}

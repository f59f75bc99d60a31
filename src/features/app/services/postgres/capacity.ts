import type { Cluster } from '../../../../world/postgres/cluster.js';
import type { Capacity } from '../service.js';

/** Of the shared slots, what is left to the connections that come and go. */
const WORKING_SHARE = 0.2;

/** How many episodes PostgreSQL can hold, if each keeps `pinned` backends while it is idle. */
export async function capacityOf(cluster: Cluster, pinned: number): Promise<Capacity> {
  const { shared, bound } = await cluster.room();
  if (pinned === 0) return { episodes: Infinity, bound };
  return { episodes: Math.max(1, Math.floor((shared * (1 - WORKING_SHARE)) / pinned)), bound };
}

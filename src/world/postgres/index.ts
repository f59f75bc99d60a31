export type { Change } from './changes.js';
export { EpisodePool } from './episode-pool.js';

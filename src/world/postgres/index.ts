export type { Change } from '../../protocol/replies.js';
export { EpisodePool } from './episode-pool.js';

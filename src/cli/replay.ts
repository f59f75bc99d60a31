import { describeDifference } from '../engine/episodes/rerun.js';
import { replay } from '../engine/sessions/replay.js';
import { readOnlyStore } from '../trajectories/store/store.providers.js';
import { openLocalPool } from './local-pool.js';
import { report, type JsonFlag } from './output.js';
import { settingsWithStore } from './stored.js';

interface Flags extends JsonFlag {
  store?: string;
  rescore?: boolean;
}

export default async function replayCommand(id: string, environment: string | undefined, flags: Flags) {
  const [settings, url] = await settingsWithStore(flags.store, environment);
  const { pool, close } = await openLocalPool(settings, { ports: [readOnlyStore(url)] });
  const result = await replay(pool, id, { rescore: flags.rescore }).finally(close);
  const { difference, steps_replayed, steps_recorded, recorded_reward, replayed_reward } = result;
  const summary = difference
    ? `The episode does not repeat: ${describeDifference(difference)}.`
    : `${steps_replayed} of ${steps_recorded} steps repeat. Reward: recorded ${recorded_reward}, now ${replayed_reward}.`;
  report(flags, result, [summary], result.matches);
}

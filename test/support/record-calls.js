// node record-calls.js STORE_URL FILE: records an episode of one step for each list of model calls in the JSON file,
// through the recording port. An episode's last call comes after its end. It prints the ids.
import { readFileSync } from 'node:fs';
import { Archive } from '../../dist/trajectories/store/archive.js';
import { openDatabase } from '../../dist/trajectories/store/open-database.js';
import { StoreRecorder } from '../../dist/trajectories/store/store-recorder.js';

const [url, file] = process.argv.slice(2);
const definition = { name: 'talk', version: '1.0.0', mode: 'simulation', tools: new Map() };
const recorder = await StoreRecorder.start(
  new Archive(await openDatabase(url)),
  definition,
  {},
  { logger: console },
);
for (const calls of JSON.parse(readFileSync(file, 'utf8'))) {
  const recording = recorder.begin({ episodeId: 'talk', start: { seed: 1, options: {} } });
  const step = { action: '{"type":"finish"}', observation: '{}', transport: 'local', durationMs: 1 };
  const append = (call) =>
    recording.appendModelCall({ afterStep: 0, dialect: 'chat', durationMs: 1, ...call });
  await recording.append({ ...step, index: 0, reward: null, totalReward: 0 });
  for (const call of calls.slice(0, -1)) await append(call);
  await recording.append({ ...step, index: 1, reward: 1, totalReward: 1, endReason: 'finished' });
  for (const call of calls.slice(-1)) await append({ afterStep: 1, ...call });
  console.log(recording.id);
}
await recorder.stop();

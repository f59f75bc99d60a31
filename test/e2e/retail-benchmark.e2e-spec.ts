import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { call, hasRealData, play, REAL_DATA, solutionOf } from '../support/retail.js';
import { serve } from '../support/server.js';

if (!hasRealData) process.stderr.write(`Skipped the tests on τ²-bench's data: ${REAL_DATA} is absent.\n`);

const read = (name) => readFileSync(join(REAL_DATA, name), 'utf8');
const parsed = (text) => {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
};

(hasRealData ? describe : describe.skip)("retail on τ²-bench's data", () => {
  let socket;
  beforeAll(async () => {
    socket = await (await serve('retail', { RETAIL_DATA_DIR: REAL_DATA })).socket();
  });

  it('gives the recorded outputs, refusals and rewards', async () => {
    const recordings = read('recordings.jsonl').trim().split('\n').map(parsed);
    expect(recordings.length).toBeGreaterThanOrEqual(97);
    for (const [line, { task, turns, reward }] of recordings.entries()) {
      const steps = turns.map((turn) =>
        turn.tool ? call(turn.tool, turn.arguments) : call('message_customer', { text: turn.say }),
      );
      const replies = await play(socket, { task }, [...steps, { type: 'finish' }]);
      for (const [i, turn] of turns.entries()) {
        const { result, error } = replies[i].observation;
        expect({ line, i, refused: error !== null }).toEqual({ line, i, refused: turn.error ?? false });
        if (turn.tool && !turn.error && !turn.mispriced)
          expect({ line, i, output: parsed(result.content[0].text) }).toEqual({
            line,
            i,
            output: parsed(turn.output),
          });
      }
      expect({ line, ...replies.at(-1) }).toMatchObject({ line, reward, done: true });
    }
  });

  it('gives 1 for the answer to each of the 114 tasks, and passes seven by doing nothing', async () => {
    const tasks = new Map(parsed(read('tasks.json')).map((task) => [task.id, task]));
    const rewards = { solved: 0, idle: 0 };
    for (const [index, id] of parsed(read('split_tasks.json')).base.entries()) {
      const options = { split: 'base', index };
      rewards.solved += (await play(socket, options, solutionOf(tasks.get(id)))).at(-1).reward;
      rewards.idle += (await play(socket, options, [call('end_conversation')])).at(-1).reward;
    }
    // Six need no write. The only write of task 105 is refused, since its gift card falls short.
    expect(rewards).toEqual({ solved: 114, idle: 7 });
  });
});

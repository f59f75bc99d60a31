import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync, truncateSync } from 'node:fs';
import { dirname } from 'node:path';
import { z } from 'zod';
import { StartupError } from '../../protocol/errors.js';
import { parseLeniently } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import type { Trial } from './options.js';

const Head = z.object({ run: z.record(z.string(), z.unknown()), id: z.string().optional() });
const Line = z.looseObject({
  index: z.int(),
  trial: z.int(),
  reward: z.number().optional(),
  task: z.string().optional(),
});

/** A run's JSON Lines file: what was run, and then a line as each episode ends. A later line replaces an earlier one. */
export class Results {
  /** Stays the same when the file is resumed. */
  id: string = randomUUID();
  private readonly trials = new Map<string, Trial>();

  constructor(
    private readonly path: string,
    run: Fields,
    private readonly digests: string[],
  ) {
    mkdirSync(dirname(path), { recursive: true });
    const text = existsSync(path) ? readFileSync(path, 'utf8') : '';
    if (text === '') appendFileSync(path, `${JSON.stringify({ run, id: this.id })}\n`);
    else this.resume(text, run);
  }

  get(index: number, trial: number): Trial | undefined {
    return this.trials.get(`${index} ${trial}`);
  }

  add(trial: Trial): void {
    appendFileSync(this.path, `${JSON.stringify(trial)}\n`);
    this.trials.set(`${trial.index} ${trial.trial}`, trial);
  }

  private resume(text: string, run: Fields): void {
    const lines = text.split('\n');
    const head = Head.safeParse(parseLeniently(lines[0]?.trim() ?? ''));
    if (!head.success)
      throw new StartupError(`${this.path} is not a file of results. Name another with --out.`);
    this.id = head.data.id ?? this.id;
    for (const [key, value] of Object.entries(run)) {
      if (head.data.run[key] === value) continue;
      const [before, now] = [head.data.run[key], value].map((each) => JSON.stringify(each) ?? 'none');
      throw new StartupError(
        `${this.path} is of a run with ${key} ${before}, not ${now}. Name another with --out.`,
      );
    }
    let ending = text.endsWith('\n') ? '' : '\n';
    for (const [number, line] of lines.entries()) {
      if (number === 0 || line.trim() === '') continue;
      const { data } = Line.safeParse(parseLeniently(line.trim()));
      if (data?.task && data.task !== (this.digests[data.index] ?? data.task)) {
        throw new StartupError(
          `${this.path} is of other tasks: task ${data.index} has changed or moved since. Name another file with --out.`,
        );
      }
      if (data) this.trials.set(`${data.index} ${data.trial}`, data);
      else if (number < lines.length - 1)
        throw new StartupError(`${this.path}, line ${number + 1}: not a result.`);
      else {
        // The run was killed as it wrote this line.
        truncateSync(this.path, Buffer.byteLength(text.slice(0, -line.length)));
        ending = '';
      }
    }
    appendFileSync(this.path, ending);
  }
}

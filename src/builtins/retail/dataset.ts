import { join } from 'node:path';
import { z } from 'zod';
import { readJsonFile, readTextFile, StartupError } from '../../authoring.js';
import { POLICY } from './generator/policy.js';
import { generateTables } from './generator/tables.js';
import { generateTasks } from './generator/tasks.js';
import { Tables } from './records.js';
import { blaming } from './settings.js';
import { RetailTask } from './task.js';

type Splits = Record<string, RetailTask[]>;

/** The shop's first records, its policy and its tasks. Production never asks for the tasks. */
export class Dataset {
  private constructor(
    readonly tables: Tables,
    readonly policy: string,
    readonly splits: () => Splits | Promise<Splits>,
  ) {}

  static generate(): Dataset {
    const tables = generateTables();
    return new Dataset(tables, POLICY, () => generateTasks(tables));
  }

  /** Reads a folder in τ²-bench's format. */
  static async read(folder: string): Promise<Dataset> {
    const tables = await readJsonFile(join(folder, 'db.json'), Tables);
    const policyFile = join(folder, 'policy.md');
    const policy = await readTextFile(policyFile);
    if (!policy.trim()) throw new StartupError(`${policyFile} is empty.`);
    return new Dataset(tables, policy, () => blaming('RETAIL_DATA_DIR', readSplits(folder)));
  }
}

async function readSplits(folder: string): Promise<Splits> {
  const tasksFile = join(folder, 'tasks.json');
  const tasks = new Map<string, RetailTask>();
  for (const [index, task] of (await readJsonFile(tasksFile, z.array(RetailTask))).entries()) {
    if (tasks.has(task.id))
      throw new StartupError(
        `${tasksFile}: ${index}.id: an earlier task has the id ${JSON.stringify(task.id)}`,
      );
    tasks.set(task.id, task);
  }
  const Id = z.string().refine((id) => tasks.has(id), {
    error: ({ input }) => `tasks.json has no task with the id ${JSON.stringify(input)}`,
  });
  const Ids = z
    .record(z.string(), z.array(Id).min(1, 'a split needs at least one task'))
    .refine((splits) => Object.keys(splits).length > 0, 'expected at least one split');
  const splits = await readJsonFile(join(folder, 'split_tasks.json'), Ids);
  return Object.fromEntries(
    Object.entries(splits).map(([name, ids]) => [name, ids.map((id) => tasks.get(id) as RetailTask)]),
  );
}

import { OpenEnvError, quote } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import { isFields } from '../../protocol/wire.js';
import { toStart } from '../store/rows.js';
import type { Database } from '../store/tables.js';

const PAGE = 200;

/** Groups tasks by a field, such as `level` or `customer.tier`, as it was when they were played. Null stands for none. */
export async function groupByField<Task extends { sample: string }>(
  db: Database,
  tasks: Task[],
  field: string,
): Promise<{ value: unknown; tasks: Task[] }[]> {
  const groups = new Map<string, { value: unknown; tasks: Task[] }>();
  let isFound = false;
  let known = [] as string[];
  for (let first = 0; first < tasks.length; first += PAGE) {
    const page = new Map(tasks.slice(first, first + PAGE).map((task) => [task.sample, task]));
    const resets = await db
      .selectFrom('openenv_chunks')
      .innerJoin('openenv_steps', 'chunk', 'id')
      .select(['trajectory_id', 'action'])
      .where('trajectory_id', 'in', [...page.keys()])
      .where('first_idx', '=', 0)
      .where('idx', '=', 0)
      .execute();
    for (const reset of resets) {
      const { task } = toStart(reset);
      const found = fieldOf(task, field);
      if (found !== undefined) isFound = true;
      else if (isFields(task)) known = Object.keys(task);
      const value = found ?? null;
      const group = groups.get(toJson(value)) ?? { value, tasks: [] };
      group.tasks.push(page.get(reset.trajectory_id) as Task);
      groups.set(toJson(value), group);
    }
  }
  if (tasks.length > 0 && !isFound) {
    const hint =
      known.length > 0
        ? `One has ${known
            .slice(0, 20)
            .map((name) => quote(name))
            .join(', ')}.`
        : 'These episodes have no tasks.';
    throw new OpenEnvError('bad_request', `No task has the field ${quote(field)}. ${hint}`);
  }
  const { compare } = new Intl.Collator('en', { numeric: true });
  return [...groups].sort(([a], [b]) => compare(a, b)).map(([, group]) => group);
}

function fieldOf(value: unknown, path: string): unknown {
  const own = (inner: unknown, key: string) =>
    isFields(inner) && Object.hasOwn(inner, key) ? inner[key] : undefined;
  const plain = own(value, path);
  return plain === undefined ? path.split('.').reduce(own, value) : plain;
}

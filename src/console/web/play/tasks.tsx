import { useState } from 'react';
import type { TaskCount, TaskView, TaskViews } from '../../../protocol/replies.js';
import { usePost } from '../api/hooks.js';
import { Pager } from '../parts/controls.js';
import { count, gist } from '../parts/format.js';
import { Failure, Loading } from '../parts/states.js';
import { Value } from '../parts/value.js';
import { useServer } from '../shell/server.js';

const PAGE = 50;

interface Props {
  split: string;
  chosen?: number;
  onChoose: (index: number) => void;
}

/** A split's tasks, a page at a time. Arrow keys move through them. */
export function TaskList({ split, chosen, onChoose }: Props) {
  const { name } = useServer();
  const [page, setPage] = useState(Math.floor((chosen ?? 0) / PAGE));
  const total = usePost<TaskCount>(`${name}/num_tasks`, { split }).data?.num_tasks;
  const shown = total === undefined ? page : Math.min(page, Math.ceil(total / PAGE) - 1);
  const start = shown * PAGE;
  const { data, error, mutate } = usePost<TaskViews>(`${name}/task_range`, {
    split,
    start,
    stop: start + PAGE,
  });
  return (
    <section className="card pane">
      <header className="row spread">
        <h2>
          {total === undefined ? 'Tasks' : count(total, 'task')} in {split}
        </h2>
        <Pager total={total ?? 0} size={PAGE} page={shown} onChange={setPage} numberAt={(at) => at} />
      </header>
      <div className="scroll" role="radiogroup" aria-label="Tasks" key={shown}>
        <Failure error={error} retry={mutate} />
        {!data && !error && <Loading what="tasks" />}
        {data?.tasks.map((task, offset) => (
          <label className="task" key={offset}>
            <input
              type="radio"
              name="task"
              checked={chosen === start + offset}
              onChange={() => onChoose(start + offset)}
            />
            <span className="index">{start + offset}</span>
            <span className="clip">{headline(task, data.tasks)}</span>
          </label>
        ))}
      </div>
    </section>
  );
}

/** A task's longest text that not all tasks share, which is most likely its question. */
function headline(task: unknown, all: unknown[]): string {
  const textsOf = (value: unknown): string[] =>
    typeof value === 'string'
      ? [value]
      : typeof value === 'object' && value
        ? Object.values(value).flatMap(textsOf)
        : [];
  const others = all
    .filter((other) => other !== task)
    .slice(0, 5)
    .map(textsOf);
  const own = textsOf(task).filter(
    (text) => others.length === 0 || !others.every((texts) => texts.includes(text)),
  );
  const [longest = ''] = own.sort((a, b) => b.length - a.length);
  return gist(longest.length >= 20 ? longest : task);
}

export function TaskPreview({ split, index }: { split: string; index: number }) {
  const { data, error } = usePost<TaskView>(`${useServer().name}/task`, { split, index });
  return (
    <section className="card" aria-label="Task details">
      <h2>Task</h2>
      <Failure error={error} />
      {data ? <Value of={data.task} /> : !error && <Loading />}
    </section>
  );
}

import { useMemo } from 'react';
import type { Ending, Page } from '../../../protocol/replies.js';
import type { Statistics } from '../../../protocol/runs.js';
import { useGet } from '../api/hooks.js';
import { EndBadge, Facts, Reward } from '../parts/badges.js';
import { amount, count, gist, percent, score, shortId, time } from '../parts/format.js';
import { Failure, Notice } from '../parts/states.js';
import { link, queryText, type Query } from '../shell/router.js';
import { linkTo } from '../trajectories/list.js';
import { Curves } from './curve.js';
import { taskLink, worstFirst } from './figures.js';
import { FigureTable, TALLY } from './table.js';

const LATEST = 5;

interface Props {
  figures: Statistics;
  /** Takes the same episodes from the list of trajectories. */
  filter: Query;
}

/** The figures of some episodes. Each count leads to those that it counts. */
export function Report({ figures, filter }: Props) {
  const { episodes, scored, errors, abandoned, tool_errors, by_hand, mean_reward, groups, pass, pass_hat_k } =
    figures;
  const listed = (value: number, more?: Query) => (
    <a href={link('trajectories', { ...filter, replaced: 'false', ...more })}>{amount(value)}</a>
  );
  const tasks = useMemo(() => figures.tasks.toSorted(worstFirst), [figures]);
  const isMixed = tasks.some(({ environment }) => environment !== tasks[0]?.environment);
  const ks = [1, 2, 4, 8].filter((k) => k in pass_hat_k);
  return (
    <>
      {scored === 0 && (
        <Notice tone={errors > 0 ? 'bad' : 'info'}>
          <strong>No episode has a reward that counts.</strong>{' '}
          {errors > 0
            ? `${amount(errors)} of ${count(episodes, 'episode')} ended in an error.`
            : 'One that still runs, was abandoned or was played by hand is in no mean.'}
        </Notice>
      )}
      <section className="card stack" aria-label="Rewards">
        <Facts
          of={{
            'Mean reward': <Reward value={mean_reward} />,
            Episodes: listed(episodes),
            Scored: listed(scored, { scored: 'true' }),
            Errors: listed(errors, { end_reason: 'error' }),
            Abandoned: abandoned > 0 && listed(abandoned, { end_reason: 'abandoned' }),
            'Tool errors': tool_errors > 0 && listed(tool_errors, { tool_errors: 'true' }),
            Model:
              figures.models.length > 0 && [...new Set(figures.models.map(({ model }) => model))].join(', '),
            'By hand': by_hand > 0 && amount(by_hand),
            ...Object.fromEntries(
              ks.map((k) => [
                `pass^${k} at ${score(pass)}`,
                `${percent(pass_hat_k[k] ?? 0)} over ${count(figures.pass_hat_k_tasks[k] ?? 0, 'task')}`,
              ]),
            ),
            'Groups with one reward': groups.count > 0 && `${amount(groups.flat)} of ${amount(groups.count)}`,
          }}
        />
        <Curves a={figures.curve} />
      </section>
      <div className="halves">
        <FigureTable
          title="Tasks, worst first"
          rows={tasks}
          columns={{
            Task: (task) => (
              <a href={taskLink(filter, task)}>
                {isMixed && `${task.environment} `}
                {task.task}
              </a>
            ),
            ...TALLY,
          }}
        >
          <span className="muted">
            {tasks.length < figures.task_count && `the worst ${amount(tasks.length)} of `}
            {count(figures.task_count, 'task')}
          </span>
        </FigureTable>
        <div className="stack">
          {errors > 0 && <LatestErrors key={errors} filter={filter} />}
          {figures.by && (
            <FigureTable
              title="By task field"
              rows={figures.by}
              columns={{ Value: ({ value }) => gist(value), ...TALLY }}
            />
          )}
          <FigureTable
            title="How they ended"
            rows={Object.entries(figures.endings).sort(([, a], [, b]) => b - a)}
            columns={{
              Status: ([reason]) => <EndBadge reason={reason === 'running' ? null : (reason as Ending)} />,
              Episodes: ([end_reason, times]) => listed(times, { end_reason }),
              Share: ([, times]) => percent(times / episodes),
            }}
          />
          {Object.keys(figures.components).length > 0 && (
            <FigureTable
              title="Reward components"
              rows={Object.entries(figures.components)}
              columns={{ Component: ([name]) => name, Mean: ([, mean]) => <Reward value={mean} /> }}
            />
          )}
        </div>
      </div>
    </>
  );
}

function LatestErrors({ filter }: { filter: Query }) {
  const failed = { ...filter, replaced: 'false', end_reason: 'error' };
  const { data, error } = useGet<Page>(`trajectories${queryText({ ...failed, limit: LATEST })}`);
  if (error && !data) return <Failure error={error} />;
  return (
    <FigureTable
      title="Latest errors"
      rows={data?.trajectories ?? []}
      columns={{
        Trajectory: (row) => (
          <a href={linkTo(row)}>
            <span className="mono">{shortId(row.id)}</span>, step {row.step_count}
          </a>
        ),
        Task: ({ split, index }) => index !== null && `${split}/${index}`,
        Started: ({ started_at }) => time(started_at),
      }}
    >
      <a href={link('trajectories', failed)}>All errors</a>
    </FigureTable>
  );
}

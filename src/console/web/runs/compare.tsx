import type { Comparison, MovedTask, RunSummary, UnpairedTask } from '../../../protocol/runs.js';
import { useGet } from '../api/hooks.js';
import { Facts, toneOf } from '../parts/badges.js';
import { Field, OptionList } from '../parts/controls.js';
import { amount, count, gist, score, signed, tidy } from '../parts/format.js';
import { Empty, Loading, Notice } from '../parts/states.js';
import { go, link, queryText } from '../shell/router.js';
import { Curves } from './curve.js';
import { runLink, runRoute, taskLink } from './figures.js';
import { useRuns } from './list.js';
import { NoFigures, Options } from './options.js';
import { FigureTable, TOTALS } from './table.js';

const MOST_RUNS = 1000;
const STILL = { revalidateOnFocus: false };

/** Two runs side by side, and paired by task. */
export function Compare({ query }: { query: Record<string, string> }) {
  const { a, b } = query;
  const names = useRuns(MOST_RUNS).data?.runs.map(({ run }) => run) ?? [];
  const choice = (side: 'a' | 'b', label: string) => (
    <Field label={label}>
      <select
        value={query[side] ?? ''}
        onChange={({ target }) => go('compare', { ...query, [side]: target.value })}
      >
        <OptionList of={[query[side] ?? '', ...names].sort()} />
      </select>
    </Field>
  );
  return (
    <div className="page">
      <h1 className="unseen">Compare runs</h1>
      <div className="row spread heading">
        <div className="filters sides">
          {choice('a', 'Run A, the baseline')}
          {choice('b', 'Run B')}
        </div>
        <Options path="compare" query={query} />
      </div>
      {a && b ? <Both a={a} b={b} split={query.split} by={query.by} /> : <Empty title="Choose two runs" />}
    </div>
  );
}

function Both({ a, b, split, by }: { a: string; b: string; split?: string; by?: string }) {
  const paired = useGet<Comparison>(`runs/-/compare/-${queryText({ a, b, split, by })}`, STILL);
  const ofA = useGet<RunSummary>(runRoute(a, { split }), STILL);
  const ofB = useGet<RunSummary>(runRoute(b, { split }), STILL);
  const all = [paired, ofA, ofB];
  const error = all.find((each) => each.error)?.error;
  if (error) return <NoFigures error={error} retry={() => all.map(({ mutate }) => mutate())} />;
  if (!paired.data || !ofA.data || !ofB.data) return <Loading what="both runs" />;

  const { mean_a, mean_b, better, worse, only_a, only_b, by: groups } = paired.data;
  const moved = (title: string, tasks: MovedTask[]) => (
    <FigureTable
      title={title}
      rows={tasks}
      columns={{
        Task: ({ task }) => task,
        A: (task) => <a href={taskLink({ run: a }, task)}>{score(task.a)}</a>,
        B: (task) => <a href={taskLink({ run: b }, task)}>{score(task.b)}</a>,
        Change: (task) => <Shift by={task.b - task.a} />,
      }}
    >
      <span className="muted">{count(tasks.length, 'task')}</span>
    </FigureTable>
  );
  const unpaired = (title: string, tasks: UnpairedTask[], run: string, other: string) => (
    <FigureTable
      title={title}
      rows={tasks}
      columns={{
        Task: (task) => <a href={taskLink({ run }, task)}>{task.task}</a>,
        [`In ${other}`]: (task) => <Absence of={task} />,
      }}
    >
      <span className="muted">{count(tasks.length, 'task')}</span>
    </FigureTable>
  );
  return (
    <>
      <Finding of={paired.data} />
      <section className="card stack" aria-label="Paired by task">
        <Facts
          of={{
            'Tasks in both': amount(paired.data.paired),
            'Their mean in A': score(mean_a),
            'Their mean in B': score(mean_b),
            'Scored only in A': amount(only_a.length),
            'Scored only in B': amount(only_b.length),
          }}
        />
        <Curves a={ofA.data.curve} b={ofB.data.curve} />
      </section>
      <FigureTable
        title="All episodes"
        rows={[
          { side: 'A', ...ofA.data },
          { side: 'B', ...ofB.data },
        ]}
        columns={{
          Run: ({ side, run }) => (
            <>
              {side}: <a href={runLink(run)}>{run}</a>
            </>
          ),
          ...TOTALS,
        }}
      />
      <div className="halves">
        {moved('Worse in B', worse)}
        {moved('Better in B', better)}
      </div>
      {only_a.length + only_b.length > 0 && (
        <div className="halves">
          {unpaired('Tasks that only A scored', only_a, a, 'B')}
          {unpaired('Tasks that only B scored', only_b, b, 'A')}
        </div>
      )}
      {groups && (
        <FigureTable
          title="By task field"
          rows={groups}
          columns={{
            Value: ({ value }) => gist(value),
            Tasks: (group) => amount(group.paired),
            A: (group) => score(group.mean_a),
            B: (group) => score(group.mean_b),
            Change: ({ difference }) => <Shift by={difference ?? 0} />,
            '95% interval': ({ interval }) => interval?.map(signed).join(' to '),
          }}
        />
      )}
    </>
  );
}

function Shift({ by }: { by: number }) {
  return <span className={`reward ${toneOf(by)}`}>{signed(by)}</span>;
}

/** Why the other run has no score for a task. */
function Absence({ of: { changed, broken } }: { of: UnpairedTask }) {
  if (!broken) return <span className="muted">{changed ? 'has other content' : 'not scored'}</span>;
  const { trajectory_id, step } = broken;
  return (
    <a className="problem" href={link(`trajectories/${trajectory_id}`, { step })}>
      broke at step {step}
    </a>
  );
}

const VERDICTS = {
  a: ['bad', 'B is worse'],
  b: ['good', 'B is better'],
  even: ['info', 'No clear difference'],
  doubtful: ['warn', 'No verdict'],
} as const;

function Finding({ of: { paired, difference, interval, warnings, winner } }: { of: Comparison }) {
  const [tone, verdict] = VERDICTS[winner ?? (warnings.length > 0 ? 'doubtful' : 'even')];
  const range = interval?.map(tidy).map(signed).join(' to ');
  return (
    <Notice tone={tone}>
      {difference === null ? (
        "No task was scored in both runs, so they can't be paired."
      ) : (
        <>
          <strong>{verdict}:</strong> {signed(difference)} over {count(paired, 'task')},{' '}
          {range ? `with a 95% interval of ${range}` : 'too few for an interval'}.
        </>
      )}
      {warnings.length > 0 && (
        <ul aria-label="Warnings">
          {warnings.map((warning) => (
            <li key={warning}>{warning}</li>
          ))}
        </ul>
      )}
    </Notice>
  );
}

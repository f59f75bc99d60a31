import type { RunEntry, RunList } from '../../../protocol/runs.js';
import { useKept } from '../api/storage.js';
import { Badge } from '../parts/badges.js';
import { Pager } from '../parts/controls.js';
import { amount, count, time } from '../parts/format.js';
import { Empty, Loading } from '../parts/states.js';
import { columnsOf, Table, type Column } from '../parts/table.js';
import { go, link, queryText } from '../shell/router.js';
import { runLink, useFigures } from './figures.js';
import { NoFigures } from './options.js';
import { TOTALS } from './table.js';

const PAGE = 50;

export const useRuns = (limit: number, offset = 0) =>
  useFigures<RunList>(`runs${queryText({ limit, offset })}`, ({ runs }) =>
    runs.reduce((sum, { episodes }) => sum + episodes, 0),
  );

export function RunTable() {
  const [page, setPage] = useKept('runs page', 0);
  const [ticked, setTicked] = useKept<RunEntry[]>('runs ticked', []);
  const { data, error, mutate } = useRuns(PAGE, page * PAGE);
  const isTicked = ({ run }: RunEntry) => ticked.some((each) => each.run === run);
  const tick = (entry: RunEntry) =>
    setTicked(isTicked(entry) ? ticked.filter(({ run }) => run !== entry.run) : [...ticked.slice(-1), entry]);
  // The run that began first is the baseline.
  const [a, b] = ticked.toSorted((x, y) => String(x.first_at).localeCompare(String(y.first_at)));
  const nameOf = (entry: RunEntry) => (
    <>
      <input
        type="checkbox"
        aria-label={`Compare ${entry.run}`}
        checked={isTicked(entry)}
        onChange={() => tick(entry)}
      />{' '}
      <a href={runLink(entry.run)}>{entry.run}</a>{' '}
      {entry.running > 0 && <Badge tone="info">{amount(entry.running)} running</Badge>}{' '}
      {entry.errors > 0 && entry.scored === 0 && <Badge tone="bad">failing</Badge>}
    </>
  );
  const columns: Column<RunEntry>[] = [
    { heading: 'Run', className: 'label', cell: nameOf },
    { heading: 'Environment', cell: ({ environments }) => environments.join(', ') },
    { heading: 'Last episode', cell: ({ last_at }) => last_at && time(last_at) },
    ...columnsOf<RunEntry>(TOTALS, 'number'),
  ];
  return (
    <div className="page">
      <div className="row spread">
        <div className="row">
          <h1>Runs</h1>
          {data && (
            <span className="muted" aria-label="Count">
              {count(data.total, 'run')}
            </span>
          )}
        </div>
        <div className="row">
          <Pager total={data?.total ?? 0} size={PAGE} page={page} onChange={setPage} />
          {data && data.total > 1 && (
            <button className="primary" disabled={!b} onClick={() => go('compare', { a: a?.run, b: b?.run })}>
              {b ? 'Compare' : 'Tick two to compare'}
            </button>
          )}
        </div>
      </div>
      <NoFigures error={error} retry={mutate} />
      {!data && !error && <Loading what="runs" />}
      {data?.total === 0 && (
        <Empty title="No runs yet">
          Name one with <code>eval --run NAME</code>, or reset with <code>{'labels: {"run": "NAME"}'}</code>.{' '}
          <a href={link('overview')}>Overview</a> has the figures of all episodes.
        </Empty>
      )}
      {data && data.total > 0 && (
        <section className="card flush">
          <Table aria-label="Runs" rows={data.runs} columns={columns} keyOf={({ run }) => run} />
        </section>
      )}
    </div>
  );
}

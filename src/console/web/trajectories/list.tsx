import { useMemo, type MouseEvent } from 'react';
import { LIVE_MS, useGet } from '../api/hooks.js';
import { hasStatus } from '../api/http.js';
import type { Page, Summary } from '../../../protocol/replies.js';
import { useKept } from '../api/storage.js';
import { Badge, EndBadge, Reward } from '../parts/badges.js';
import { amount, duration, shortId, time } from '../parts/format.js';
import { Empty, Failure, Loading, RecordingOff } from '../parts/states.js';
import { go, link, queryText } from '../shell/router.js';
import { useServer } from '../shell/server.js';
import { Filters } from './filters.js';

export function TrajectoryList({ query }: { query: Record<string, string> }) {
  const { cursor, filter } = useMemo(() => {
    const { cursor, ...filter } = query;
    return { cursor, filter };
  }, [query]);
  const filtered = Object.keys(filter).length > 0;
  // A filter may cost the store a full scan, so only the plain first page keeps itself fresh.
  const { data, error, mutate, isValidating } = useGet<Page>(`trajectories${queryText(query)}`, {
    refreshInterval: filtered || cursor ? 0 : LIVE_MS,
  });
  // The route's cursors lead only to older pages, so the way back is remembered.
  const [newer, setNewer] = useKept<Record<string, string | undefined>>(`pages ${queryText(filter)}`, {});
  if (hasStatus(error, 501)) return <RecordingOff />;
  const next = data?.next_cursor;

  return (
    <div className="page fixed">
      <div className="row spread">
        <h1>Trajectories</h1>
        <div className="row">
          {(filtered || cursor) && (
            <button className="quiet" aria-busy={isValidating} onClick={() => void mutate()}>
              Refresh
            </button>
          )}
          <button
            aria-disabled={!cursor}
            onClick={() => cursor && go('trajectories', { ...filter, cursor: newer[cursor] })}
          >
            ‹ Newer
          </button>
          <button
            aria-disabled={!next}
            onClick={() =>
              next &&
              (setNewer({ ...newer, [next]: cursor }), go('trajectories', { ...filter, cursor: next }))
            }
          >
            Older ›
          </button>
        </div>
      </div>
      <Filters applied={filter} />
      <Failure error={error} retry={mutate} />
      {(data || !error) && (
        <section className="card pane">
          <div className="scroll" key={queryText(query)}>
            {!data ? (
              <Loading what="trajectories" />
            ) : data.trajectories.length > 0 ? (
              <Table rows={data.trajectories} />
            ) : filtered || cursor ? (
              <Empty title="No trajectory matches">
                <a href={link('trajectories')}>Show all</a>
              </Empty>
            ) : (
              <Empty title="No trajectories yet">
                Every episode is recorded here. <a href={link('play')}>Play one</a>, or point a trainer at
                this server.
              </Empty>
            )}
          </div>
        </section>
      )}
    </div>
  );
}

function Table({ rows }: { rows: Summary[] }) {
  const { name } = useServer();
  // A drag that selects a seed is not a click, and a link does its own job.
  const open = ({ target }: MouseEvent, id: string) =>
    !getSelection()?.toString() && !(target instanceof HTMLAnchorElement) && go(`trajectories/${id}`);
  return (
    <table className="list clickable" aria-label="Trajectories">
      <thead>
        <tr>
          <th>Trajectory</th>
          <th>Started</th>
          <th>Task</th>
          <th>Seed</th>
          <th>Status</th>
          <th className="number">Steps</th>
          <th className="number">Took</th>
          <th className="number">Reward</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row.id} onClick={(event) => open(event, row.id)}>
            <td>
              <a className="mono" href={link(`trajectories/${row.id}`)}>
                {shortId(row.id)}
              </a>{' '}
              {row.parent && <Badge tone="info">fork</Badge>}{' '}
              {row.environment !== name && <Badge>{row.environment}</Badge>}{' '}
              {row.mode === 'production' && <Badge tone="warn">production</Badge>}
            </td>
            <td>{time(row.started_at)}</td>
            <td>{row.index === null ? <span className="muted">none</span> : `${row.split} ${row.index}`}</td>
            <td className="mono">{String(row.seed)}</td>
            <td>
              <EndBadge reason={row.end_reason} />
            </td>
            <td className="number">{amount(row.step_count)}</td>
            <td className="number">
              {row.ended_at && duration(Date.parse(row.ended_at) - Date.parse(row.started_at))}
            </td>
            <td className="number">
              <Reward value={row.end_reason === 'error' ? null : row.total_reward} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

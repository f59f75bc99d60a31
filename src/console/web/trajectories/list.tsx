import { useLayoutEffect, useMemo, useRef, type MouseEvent } from 'react';
import { LIVE_MS, useGet } from '../api/hooks.js';
import { hasStatus } from '../api/http.js';
import type { Count, Page, Summary } from '../../../protocol/replies.js';
import { useKept } from '../api/storage.js';
import { Badge, ByHand, EndBadge, Total } from '../parts/badges.js';
import { amount, count, duration, shortId, time } from '../parts/format.js';
import { Empty, Failure, Loading, RecordingOff } from '../parts/states.js';
import { columnsOf, Table, type Column } from '../parts/table.js';
import { go, link, queryText } from '../shell/router.js';
import { useServer } from '../shell/server.js';
import { wasCutShort } from '../timeline/steps.js';
import { explained, Filters, trimmed } from './filters.js';
import { withTask } from './task-name.js';

export function TrajectoryList({ query }: { query: Record<string, string> }) {
  const { cursor, filter } = useMemo(() => {
    const { cursor, ...filter } = query;
    return { cursor, filter };
  }, [query]);
  const filtered = Object.keys(filter).length > 0;
  // A filter may cost the store a full scan, so only the plain first page keeps itself fresh.
  const live = { refreshInterval: filtered || cursor ? 0 : LIVE_MS };
  // The store keeps what an abandoned episode had earned, which is not a reward.
  const byReward = (filter.min_reward || filter.max_reward) && filter.end_reason !== 'abandoned';
  const { name, splits } = useServer();
  // Another environment's splits are not known here.
  const ownSplits = (filter.environment ?? name) === name ? splits : [];
  const asked = { ...(byReward && { abandoned: 'false' }), ...withTask(filter, ownSplits) };
  const hasSpaces = Object.values(filter).some((value) => value !== value.trim());
  const { data, error, mutate, isValidating } = useGet<Page>(
    `trajectories${queryText({ ...asked, cursor })}`,
    live,
  );
  const counted = useGet<Count>(`trajectories/count${queryText({ ...asked, limit: undefined })}`, {
    refreshInterval: live.refreshInterval * 2.5,
  });
  const total = !cursor && data?.next_cursor === null ? data.trajectories.length : counted.data?.count;
  // The route's cursors lead only to older pages, so the way back is remembered.
  const [newer, setNewer] = useKept<Record<string, string | undefined>>(`pages ${queryText(filter)}`, {});
  if (hasStatus(error, 501)) return <RecordingOff />;
  const next = data?.next_cursor;

  return (
    <div className="page fixed">
      <div className="row spread">
        <div className="row">
          <h1>Trajectories</h1>
          {typeof total === 'number' && (
            <span className="muted" aria-label="Count">
              {count(total, 'episode')}
            </span>
          )}
        </div>
        <div className="row">
          {(filtered || cursor) && (
            <button
              className="quiet"
              aria-busy={isValidating}
              onClick={() => {
                void mutate();
                void counted.mutate();
              }}
            >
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
            onClick={() => {
              if (!next) return;
              setNewer({ ...newer, [next]: cursor });
              go('trajectories', { ...filter, cursor: next });
            }}
          >
            Older ›
          </button>
        </div>
      </div>
      <Filters applied={filter} />
      <Failure error={explained(error)} retry={hasStatus(error, 422) ? undefined : mutate} />
      {(data || !error) && (
        <section className="card pane">
          <div className="scroll" key={queryText(query)}>
            {!data ? (
              <Loading what="trajectories" />
            ) : data.trajectories.length > 0 ? (
              <Rows rows={data.trajectories} address={queryText(query)} />
            ) : filtered || cursor ? (
              <Empty title="No trajectory matches">
                {hasSpaces && (
                  <>
                    <a href={link('trajectories', trimmed(filter))}>Try without the spaces</a>
                    {' · '}
                  </>
                )}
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

/** An episode that broke off opens at the step where it did. */
export const linkTo = (row: Summary) =>
  link(`trajectories/${row.id}`, { step: wasCutShort(row) ? row.step_count : undefined });

const FIGURES = {
  Steps: ({ step_count }: Summary) => amount(step_count),
  Took: ({ started_at, ended_at }: Summary) =>
    ended_at && duration(Date.parse(ended_at) - Date.parse(started_at)),
  Reward: (row: Summary) => <Total of={row} />,
};

/** A phone leaves these to the trajectory's own page. */
const MINOR = ['Started', 'Run', 'Seed', 'Steps', 'Took'];

function Rows({ rows, address }: { rows: Summary[]; address: string }) {
  const { name } = useServer();
  const table = useRef<HTMLTableElement>(null);
  // The row that was opened, and how far down the pane it stood. Newer rows may have come above it since.
  const [place] = useKept<{ id?: string; top: number }>(`place ${address}`, { top: 0 });
  useLayoutEffect(() => {
    const row = table.current?.querySelector<HTMLElement>(`[data-id="${place.id}"]`);
    if (!row) return;
    table.current?.parentElement?.scrollTo({ top: row.offsetTop - place.top });
    row.querySelector('a')?.focus({ preventScroll: true });
  }, [place]);
  const open = ({ target, currentTarget }: MouseEvent<HTMLElement>, row: Summary) => {
    Object.assign(place, {
      id: row.id,
      top: currentTarget.offsetTop - (table.current?.parentElement?.scrollTop ?? 0),
    });
    // A drag that selects a seed is not a click, and a link does its own job.
    if (!getSelection()?.toString() && !(target instanceof HTMLAnchorElement)) location.hash = linkTo(row);
  };
  const hasRuns = rows.some(({ labels }) => labels?.run !== undefined);
  const nameOf = (row: Summary) => (
    <>
      <a className="mono" href={linkTo(row)}>
        {shortId(row.id)}
      </a>{' '}
      {row.parent && <Badge tone="info">fork</Badge>} <ByHand of={row} />{' '}
      {row.environment !== name && <Badge>{row.environment}</Badge>}{' '}
      {row.mode === 'production' && <Badge tone="warn">production</Badge>}
    </>
  );
  const columns: Column<Summary>[] = [
    { heading: 'Trajectory', cell: nameOf },
    { heading: 'Started', cell: ({ started_at }) => time(started_at) },
    { heading: 'Run', className: 'label', cell: ({ labels }) => labels?.run },
    {
      heading: 'Task',
      className: 'wraps',
      cell: ({ split, index }) =>
        index === null ? <span className="muted">none</span> : `${split} ${index}`,
    },
    { heading: 'Seed', className: 'mono', cell: ({ seed }) => String(seed) },
    { heading: 'Status', cell: ({ end_reason }) => <EndBadge reason={end_reason} /> },
    ...columnsOf(FIGURES, 'number'),
  ];
  return (
    <Table
      className="list clickable"
      aria-label="Trajectories"
      ref={table}
      rows={rows}
      columns={columns.filter(({ heading }) => hasRuns || heading !== 'Run')}
      minor={MINOR}
      keyOf={({ id }) => id}
      rowProps={(row) => ({ 'data-id': row.id, onClick: (event) => open(event, row) })}
    />
  );
}

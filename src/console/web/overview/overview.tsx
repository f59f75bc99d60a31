import { LIVE_MS, useGet } from '../api/hooks.js';
import type { Tools } from '../../../protocol/replies.js';
import { amount, duration } from '../parts/format.js';
import { Empty, Failure, Loading } from '../parts/states.js';
import { columnsOf, Table, type Column } from '../parts/table.js';
import { TALLY } from '../runs/table.js';
import { Rewards } from './rewards.js';
import { LiveSessions } from './sessions.js';

export function Overview({ query }: { query: Record<string, string> }) {
  return (
    <div className="page">
      <h1 className="unseen">Overview</h1>
      <Rewards query={query} />
      <div className="halves">
        <LiveSessions />
        <Usage />
      </div>
    </div>
  );
}

type ToolUsage = Tools['usage'][number];

const USAGE: Column<ToolUsage>[] = [
  { heading: 'Tool', className: 'mono name', cell: ({ name }) => <span title={name}>{name}</span> },
  ...columnsOf<ToolUsage>(
    {
      Calls: ({ calls }) => amount(calls),
      Errors: TALLY.Errors,
      Mean: ({ mean_ms }) => duration(mean_ms),
      Slowest: ({ max_ms }) => duration(max_ms),
    },
    'number',
  ),
];

function Usage() {
  const { data, error } = useGet<Tools>('tools', { refreshInterval: LIVE_MS });
  const usage = data?.usage.toSorted((a, b) => b.calls - a.calls);
  return (
    <section className="card stack" aria-label="Tool calls">
      <div className="row spread">
        <h2>Tool calls</h2>
        <span className="muted">since this server started</span>
      </div>
      <Failure error={error} />
      {!usage && !error && <Loading what="calls" />}
      {usage?.length === 0 && <Empty title="No step has been taken" />}
      {usage && usage.length > 0 && <Table rows={usage} columns={USAGE} keyOf={({ name }) => name} />}
    </section>
  );
}

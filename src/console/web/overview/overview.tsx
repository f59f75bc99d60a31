import { LIVE_MS, useGet } from '../api/hooks.js';
import type { Tools } from '../../../protocol/replies.js';
import { amount, duration } from '../parts/format.js';
import { Empty, Failure, Loading } from '../parts/states.js';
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
      {usage && usage.length > 0 && (
        <table className="list">
          <thead>
            <tr>
              <th>Tool</th>
              <th className="number">Calls</th>
              <th className="number">Errors</th>
              <th className="number">Mean</th>
              <th className="number">Slowest</th>
            </tr>
          </thead>
          <tbody>
            {usage.map(({ name, calls, errors, mean_ms, max_ms }) => (
              <tr key={name}>
                <td className="mono name" title={name}>
                  {name}
                </td>
                <td className="number">{amount(calls)}</td>
                <td className={errors > 0 ? 'number problem' : 'number muted'}>{amount(errors)}</td>
                <td className="number">{duration(mean_ms)}</td>
                <td className="number">{duration(max_ms)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </section>
  );
}

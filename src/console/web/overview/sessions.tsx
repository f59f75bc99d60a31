import { LIVE_MS, useGet, useJob } from '../api/hooks.js';
import { request } from '../api/http.js';
import type { LiveSession, Sessions } from '../../../protocol/replies.js';
import { Badge } from '../parts/badges.js';
import { Pager, usePage } from '../parts/controls.js';
import { amount, shortId, time } from '../parts/format.js';
import { Empty, Failure, Loading } from '../parts/states.js';
import { SESSION } from '../play/session.js';
import { link } from '../shell/router.js';

const PAGE = 20;

export function LiveSessions() {
  const { data, error, mutate } = useGet<Sessions>('sessions', { refreshInterval: LIVE_MS });
  const ending = useJob();
  const sessions = data?.sessions ?? [];
  const [shown, pager] = usePage(sessions, PAGE);
  const end = ({ session_id, name }: LiveSession) => {
    if (!confirm(`End session ${name ?? session_id}? Its caller loses the episode.`)) return;
    ending.run(() => request('DELETE', `sessions/${encodeURIComponent(session_id)}`).then(() => mutate()));
  };
  return (
    <section className="card stack" aria-label="Live sessions">
      <div className="row spread">
        <h2>Live sessions</h2>
        {data && (
          <div className="row">
            <span>
              <strong>{amount(data.active_sessions)}</strong> of {amount(data.max_sessions)}
            </span>
            <progress aria-label="Sessions in use" value={data.active_sessions} max={data.max_sessions} />
          </div>
        )}
      </div>
      <Failure error={error ?? ending.error} />
      {!data && !error && <Loading what="sessions" />}
      {data && sessions.length === 0 && <Empty title="No session is open" />}
      {sessions.length > 0 && (
        <table className="list">
          <thead>
            <tr>
              <th>Session</th>
              <th>Caller</th>
              <th className="number">Steps</th>
              <th colSpan={2}>Episode</th>
            </tr>
          </thead>
          <tbody>
            {shown.map((session) => (
              <tr key={session.session_id}>
                <td className="name" title={`${session.session_id}, opened ${time(session.opened_at)}`}>
                  {session.name === SESSION ? (
                    <Badge tone="info">this tab</Badge>
                  ) : (
                    (session.name ?? shortId(session.session_id))
                  )}
                </td>
                <td>
                  {session.caller} <span className="muted">{session.kind}</span>
                </td>
                <td className="number">{amount(session.step_count)}</td>
                <td>
                  {session.trajectory_id && (
                    <a href={link(`trajectories/${session.trajectory_id}`)}>
                      {session.done ? 'Read' : 'Watch'}
                    </a>
                  )}
                </td>
                <td className="number">
                  <button className="quiet small" onClick={() => end(session)}>
                    End
                  </button>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      <Pager {...pager} />
    </section>
  );
}

import { useCallback, useState } from 'react';
import { LIVE_MS, useGet, useJob } from '../api/hooks.js';
import { hasStatus, request } from '../api/http.js';
import { toText } from '../api/json.js';
import type { ReplayReport, Trajectory } from '../../../protocol/replies.js';
import { EndBadge, Facts, Reward } from '../parts/badges.js';
import { amount, count, shortId, time } from '../parts/format.js';
import { Failure, Loading, Notice, RecordingOff } from '../parts/states.js';
import { Value } from '../parts/value.js';
import { Outcome } from '../play/outcome.js';
import { startOf } from '../play/session.js';
import type { Player } from '../play/use-player.js';
import { go, link, useRoute } from '../shell/router.js';
import { useServer } from '../shell/server.js';
import { CodeButton } from '../snippets/code-button.js';
import { Timeline } from '../timeline/timeline.js';

const WHILE_RUNNING = {
  refreshInterval: (latest?: Trajectory) => (latest?.end_reason ? 0 : LIVE_MS),
  revalidateOnFocus: false,
  // A record only grows, so this spares comparing every step.
  compare: (a?: Trajectory, b?: Trajectory) =>
    a?.step_count === b?.step_count &&
    a?.end_reason === b?.end_reason &&
    a?.model_calls.length === b?.model_calls.length,
};

export function TrajectoryView({ id, player }: { id: string; player: Player }) {
  const { data, error, mutate } = useGet<Trajectory>(`trajectories/${encodeURIComponent(id)}`, WHILE_RUNNING);
  if (hasStatus(error, 501)) return <RecordingOff />;
  if (data) return <Loaded trajectory={data} player={player} stale={error} />;
  if (!error) return <Loading what="the trajectory" />;
  return (
    <div className="page">
      <Failure error={error} retry={hasStatus(error, 404) ? undefined : mutate} />
      <a href={link('trajectories')}>‹ All trajectories</a>
    </div>
  );
}

function Loaded({
  trajectory,
  player: { start },
  stale,
}: {
  trajectory: Trajectory;
  player: Player;
  stale?: Error;
}) {
  const { id, environment, version, mode, episode_id, parent, steps, end_reason, task, options } = trajectory;
  const { step } = useRoute().query;
  const [replayed, setReplayed] = useState<{ report: ReplayReport; rescore: boolean }>();
  const { busy, error, run } = useJob();
  const runsHere = environment === useServer().name && mode === 'simulation';
  const total = end_reason === 'error' ? null : trajectory.total_reward;

  const fork = useCallback(
    (index: number) => run(() => start({ fork_from: id, fork_step: index }).then(() => go('play'))),
    [run, start, id],
  );
  const replay = (rescore: boolean) =>
    run(async () => {
      setReplayed(undefined);
      const report = await request<ReplayReport>('POST', `trajectories/${id}/replay`, { body: { rescore } });
      setReplayed({ report, rescore });
    });

  return (
    <div className="page fixed">
      <div className="card headline">
        <h1>
          Trajectory <span className="mono">{shortId(id)}</span>
        </h1>
        <Facts
          of={{
            Status: <EndBadge reason={end_reason} />,
            'Total reward': <Reward value={total} />,
            Steps: amount(trajectory.step_count),
            Task: trajectory.index !== null && `${trajectory.split} ${trajectory.index}`,
            Seed: String(trajectory.seed),
            'Forked from': parent !== null && (
              <a href={link(`trajectories/${parent.id}`, { step: parent.step })}>
                {shortId(parent.id)}, step {parent.step}
              </a>
            ),
          }}
        />
        <div className="row">
          <button onClick={() => download(trajectory)}>Download</button>
          {runsHere && (
            <>
              <CodeButton start={startOf(trajectory)} steps={steps} />
              <button title="Replay, and let the rewards differ" onClick={() => busy || replay(true)}>
                Rescore
              </button>
              <button className="primary" aria-busy={busy} onClick={() => busy || replay(false)}>
                Replay
              </button>
            </>
          )}
        </div>
      </div>
      {!runsHere && (
        <Notice tone="info">
          This is a trajectory of {environment} in {mode}, so this server can't fork or replay it.
        </Notice>
      )}
      <Failure error={error ?? stale} />
      {replayed && <Verdict {...replayed} />}
      <div className="columns">
        <Timeline
          steps={steps}
          calls={trajectory.model_calls}
          target={step === undefined ? undefined : Number(step)}
          replay={replayed?.report}
          onFork={runsHere ? fork : undefined}
        />
        <aside className="stack">
          <Outcome reason={end_reason} total={total} steps={steps} error={steps.at(-1)?.error} />
          {task !== null && (
            <section className="card" aria-label="Task details">
              <h2>Task</h2>
              <Value of={task} />
            </section>
          )}
          <section className="card">
            <div className="row spread">
              <h2>Record</h2>
              <a href={link('trajectories', { parent: id })}>Its forks</a>
            </div>
            <Value
              of={{
                id,
                episode_id,
                environment: `${environment} ${version}`,
                started: time(trajectory.started_at),
                ...(trajectory.ended_at && { ended: time(trajectory.ended_at) }),
                ...(Object.keys(options).length > 0 && { options }),
              }}
            />
          </section>
        </aside>
      </div>
    </div>
  );
}

function Verdict({ report, rescore }: { report: ReplayReport; rescore: boolean }) {
  const { difference, steps_recorded, steps_replayed, recorded_reward, replayed_reward } = report;
  if (difference) {
    return (
      <Notice tone="bad">
        <strong>The replay differs</strong> at step {difference.step}, in <code>{difference.path}</code>.
      </Notice>
    );
  }
  const same = recorded_reward === replayed_reward;
  return (
    <Notice tone={same ? 'good' : 'warn'}>
      <strong>{rescore ? 'Rescored' : 'The replay matches'}</strong>: {amount(steps_replayed)} of{' '}
      {count(steps_recorded, 'step')} ran again, for a total reward of {amount(replayed_reward)}
      {same ? ', as recorded.' : `, where ${amount(recorded_reward)} was recorded.`}
    </Notice>
  );
}

function download(trajectory: Trajectory): void {
  const href = URL.createObjectURL(new Blob([toText(trajectory, 2)], { type: 'application/json' }));
  Object.assign(document.createElement('a'), { href, download: `${trajectory.id}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

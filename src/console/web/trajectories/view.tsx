import { useCallback, useMemo, useState } from 'react';
import { useJob } from '../api/hooks.js';
import { hasStatus, request } from '../api/http.js';
import { toText } from '../api/json.js';
import type { ReplayReport, Trajectory } from '../../../protocol/replies.js';
import { ByHand, EndBadge, Facts, ParentLink, Total } from '../parts/badges.js';
import { amount, shortId, time } from '../parts/format.js';
import { Failure, Loading, Notice, RecordingOff } from '../parts/states.js';
import { Value } from '../parts/value.js';
import { Outcome } from '../play/outcome.js';
import { startOf } from '../play/session.js';
import type { Player } from '../play/use-player.js';
import { go, link, note } from '../shell/router.js';
import { consoleOf, useServer } from '../shell/server.js';
import { CodeButton } from '../snippets/code-button.js';
import { runLink } from '../runs/figures.js';
import { rescoresOf } from '../timeline/rescored.js';
import { read } from '../timeline/steps.js';
import { Timeline } from '../timeline/timeline.js';
import { DatabaseChanges } from './changes.js';
import { useRecord } from './record.js';
import { Verdict } from './verdict.js';

interface Props {
  query: Record<string, string>;
  player: Player;
}

export function TrajectoryView({ id, ...props }: Props & { id: string }) {
  const { data, error, mutate } = useRecord(id);
  if (hasStatus(error, 501)) return <RecordingOff />;
  if (data) return <Loaded trajectory={data} {...props} stale={error} />;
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
  query,
  player: { start },
  stale,
}: Props & { trajectory: Trajectory; stale?: Error }) {
  const { id, environment, version, mode, episode_id, parent, steps, end_reason, task, options, labels } =
    trajectory;
  const [replayed, setReplayed] = useState<{ report: ReplayReport; rescore: boolean }>();
  const { busy, error, run } = useJob();
  const { name, environments, database } = useServer();
  const runsHere = environment === name && mode === 'simulation';
  const firstError = useMemo(() => steps.find((step) => read(step).failure)?.index, [steps]);
  const callers = useMemo(() => [...new Set(steps.flatMap(({ caller }) => caller?.id ?? []))], [steps]);
  const rescores = useMemo(() => replayed && rescoresOf(steps, replayed.report), [steps, replayed]);

  const [aim, setAim] = useState<{ step: number }>();
  const [chosen, setChosen] = useState<number>();
  const [seen, setSeen] = useState<object>();
  if (seen !== query) {
    const step = /^\d{1,9}$/.test(query.step ?? '') ? Number(query.step) : undefined;
    setSeen(query);
    setAim(step === undefined ? undefined : { step });
    setChosen(step);
  }
  const choose = useCallback(
    (step: number) => {
      setChosen(step);
      note(`trajectories/${id}`, { step });
    },
    [id],
  );
  const show = (step: number) => {
    setAim({ step });
    choose(step);
  };
  const isMissing = chosen === undefined ? query.step !== undefined : chosen > trajectory.step_count;

  const fork = useCallback(
    (index: number) => run(() => start({ fork_from: id, fork_step: index }).then(() => go('play'))),
    [run, start, id],
  );
  const replay = (rescore: boolean) =>
    run(async () => {
      setReplayed(undefined);
      const report = await request<ReplayReport>('POST', `trajectories/${id}/replay`, { body: { rescore } });
      setReplayed({ report, rescore });
      if (report.difference) show(report.difference.step);
    });

  return (
    <div className="page fixed">
      <div className="card headline">
        <h1>
          Trajectory <span className="mono">{shortId(id)}</span> <ByHand of={trajectory} />
        </h1>
        <Facts
          of={{
            Status: <EndBadge reason={end_reason} />,
            'Total reward': <Total of={trajectory} />,
            Steps: amount(trajectory.step_count),
            Task: trajectory.index !== null && `${trajectory.split} ${trajectory.index}`,
            Seed: String(trajectory.seed),
            Caller: callers.length > 0 && callers.join(', '),
            Run: labels?.run !== undefined && <a href={runLink(labels.run)}>{labels.run}</a>,
            'First error': firstError !== undefined && (
              <button className="link" onClick={() => show(firstError)}>
                step {firstError}
              </button>
            ),
            'Forked from': parent !== null && <ParentLink of={parent} />,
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
        <Notice
          tone="info"
          action={
            mode === 'simulation' &&
            environments.includes(environment) && (
              <a href={consoleOf(environment, link(`trajectories/${id}`, { step: chosen }))}>
                Open in {environment}
              </a>
            )
          }
        >
          This is a trajectory of {environment} in {mode}, so it can't be forked or replayed here.
        </Notice>
      )}
      <Failure error={error ?? stale} />
      {isMissing && (
        <Notice tone="warn">
          There is no step "{query.step}": this episode has steps 0 to {trajectory.step_count}.
        </Notice>
      )}
      {replayed && rescores && <Verdict {...replayed} steps={steps} rescores={rescores} onShow={show} />}
      <div className="columns">
        <Timeline
          steps={steps}
          calls={trajectory.model_calls}
          aim={aim}
          chosen={chosen}
          onChoose={choose}
          isLive={end_reason === null}
          difference={replayed?.report.difference}
          rescores={rescores}
          onFork={runsHere ? fork : undefined}
        />
        <aside className="stack">
          <Outcome
            reason={end_reason}
            total={trajectory.total_reward}
            steps={steps}
            calls={trajectory.model_calls}
            error={steps.at(-1)?.error}
          />
          {(trajectory.changes ?? (runsHere && database)) && (
            <DatabaseChanges id={id} steps={trajectory.step_count} loaded={trajectory} />
          )}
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
                ...(labels && { labels }),
              }}
            />
          </section>
        </aside>
      </div>
    </div>
  );
}

function download(trajectory: Trajectory): void {
  const href = URL.createObjectURL(new Blob([toText(trajectory, 2)], { type: 'application/json' }));
  Object.assign(document.createElement('a'), { href, download: `${trajectory.id}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

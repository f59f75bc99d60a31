import { useCallback, useMemo } from 'react';
import type { Fields } from '../../../protocol/wire.js';
import { useJob } from '../api/hooks.js';
import { Badge, EndBadge, Facts, ParentLink, Reward } from '../parts/badges.js';
import { shortId } from '../parts/format.js';
import { Failure, Notice } from '../parts/states.js';
import { Value } from '../parts/value.js';
import { link } from '../shell/router.js';
import { useServer } from '../shell/server.js';
import { CodeButton } from '../snippets/code-button.js';
import { Timeline } from '../timeline/timeline.js';
import { DatabaseChanges } from '../trajectories/changes.js';
import { useRecord } from '../trajectories/record.js';
import { Composer } from './composer.js';
import { Outcome } from './outcome.js';
import type { Episode } from './session.js';
import { Setup } from './setup.js';
import { TaskPreview } from './tasks.js';
import { useDraft } from './use-draft.js';
import type { Player } from './use-player.js';

export function Play({ player }: { player: Player }) {
  const { episode } = player;
  return episode ? <InPlay episode={episode} player={player} /> : <Setup player={player} />;
}

function unknownNote({ tool_name }: Fields): string {
  const what = typeof tool_name === 'string' ? `The call of "${tool_name}"` : 'The last action';
  return `${what} got no answer and is not among the steps, so it is unknown whether it ran.`;
}

function InPlay({ episode, player }: { episode: Episode; player: Player }) {
  const { start, parent, steps, status, lost } = episode;
  const { episode_id, step_count, episode: _, ...ownState } = episode.state;
  const { trajectory_id: id } = status;
  const { busy, error, run, clear } = useJob();
  const draft = useDraft(start);
  const { database } = useServer();
  const record = useRecord(status.done ? id : null).data;
  const recorded = record?.model_calls ?? [];
  const calls = recorded.length > episode.calls.length ? recorded : episode.calls;
  const begin = player.start;
  const fork = useCallback(
    (step?: number) => run(() => begin({ fork_from: id ?? undefined, fork_step: step })),
    [run, begin, id],
  );
  const last = steps.at(-1)?.index ?? 0;
  const aim = useMemo(() => ({ step: last }), [last]);
  const open = !status.done && !lost;

  return (
    <div className="page fixed play">
      <div className="card headline">
        <h1 className="unseen">Play</h1>
        <Facts
          of={{
            Status:
              lost && !status.done ? (
                <Badge tone="warn">closed</Badge>
              ) : (
                <EndBadge reason={status.end_reason} />
              ),
            'Total reward': <Reward value={status.total_reward} />,
            Steps: step_count,
            Task: start.index !== undefined && `${start.split} ${start.index}`,
            Seed: String(status.seed),
            Trajectory: id !== null && <a href={link(`trajectories/${id}`)}>{shortId(id)}</a>,
            'Forked from': parent !== null && <ParentLink of={parent} />,
          }}
        />
        <div className="row" aria-busy={busy} data-once>
          <CodeButton
            start={start}
            steps={steps}
            next={draft.action}
            agentToken={open ? status.agent_token : undefined}
          />
          <button title="The same task and seed, from step 0" onClick={() => run(() => player.start(start))}>
            Restart
          </button>
          <button className={open ? undefined : 'primary'} onClick={() => run(player.end)}>
            New episode
          </button>
        </div>
      </div>
      <Failure error={error} />
      {episode.behind && <Notice tone="warn">{episode.behind}</Notice>}
      <div className="columns">
        <Timeline key={episode_id} steps={steps} calls={calls} aim={aim} onFork={id ? fork : undefined} />
        <aside className="stack">
          {open && <Composer key={episode_id} draft={draft} player={player} onCommand={clear} />}
          {status.done && (
            <Outcome
              reason={status.end_reason}
              total={status.total_reward}
              steps={steps}
              calls={calls}
              error={status.error}
              takeFocus
            />
          )}
          {lost && !status.done && (
            <Notice
              tone="warn"
              action={
                id && (
                  <button aria-busy={busy} data-once onClick={() => fork()}>
                    Continue in a fork
                  </button>
                )
              }
            >
              The server closed this session: it was idle, it was ended, or the server restarted.
              {episode.unanswered && ` ${unknownNote(episode.unanswered)}`}
            </Notice>
          )}
          {id && database && <DatabaseChanges key={id} id={id} steps={step_count} loaded={record} />}
          <section className="card" aria-label="State">
            <h2>State</h2>
            <Value of={{ ...ownState, episode_id, step_count }} />
          </section>
          {start.split !== undefined && start.index !== undefined && (
            <TaskPreview split={start.split} index={start.index} />
          )}
        </aside>
      </div>
    </div>
  );
}

import { useState } from 'react';
import type { Change, ReplayReport, Trajectory } from '../../../protocol/replies.js';
import { useJob } from '../api/hooks.js';
import { request } from '../api/http.js';
import { toText } from '../api/json.js';
import { Badge } from '../parts/badges.js';
import { Pager, usePage } from '../parts/controls.js';
import { count, gist } from '../parts/format.js';
import { Failure, Notice } from '../parts/states.js';

const PAGE = 20;

interface Found {
  record: Trajectory;
  /** Set where the record holds no changes, so that its steps were run again on a fresh copy. */
  replay?: ReplayReport;
}

async function findChanges(id: string): Promise<Found> {
  const record = await request<Trajectory>('GET', `trajectories/${id}`);
  if (record.changes) return { record };
  const body = { rescore: true, changes: true };
  return { record, replay: await request<ReplayReport>('POST', `trajectories/${id}/replay`, { body }) };
}

/** What an episode did to its database. */
export function DatabaseChanges({ id, steps }: { id: string; steps: number }) {
  const [{ record, replay }, setFound] = useState<Partial<Found>>({});
  const { busy, error, run } = useJob();
  const { changes } = replay ?? record ?? {};
  const [shown, pager] = usePage(changes ?? [], PAGE);
  const load = async () => {
    setFound(await findChanges(id));
    pager.onChange(0);
  };
  const difference = replay?.difference;
  return (
    <section className="card stack" aria-label="Database changes">
      <div className="row spread">
        <h2>Database changes</h2>
        {(error || record?.step_count !== steps) && (
          <button aria-busy={busy} onClick={() => busy || run(load)}>
            {record ? 'Update' : 'Show changes'}
          </button>
        )}
      </div>
      <Failure error={error} />
      {difference && (
        <Notice tone="warn">
          The episode does not repeat at step {difference.step}, so its own changes are not known.
        </Notice>
      )}
      {record && changes && !difference && (
        <>
          {replay && (
            <Notice tone={record.end_reason ? 'warn' : 'info'}>
              {record.end_reason ? 'The record holds no changes' : 'Changes are stored when the episode ends'}
              , so these were made again on today's code. They may differ from the episode's own.
            </Notice>
          )}
          {record.changes_truncated && (
            <Notice tone="warn">More rows changed than a record holds. These are only the first.</Notice>
          )}
          <p className="muted">
            {count(changes.length, 'row')} changed, as of step {replay?.steps_replayed ?? record.step_count}.
          </p>
          {shown.map((change, at) => (
            <RowDiff key={at} of={change} />
          ))}
          <Pager {...pager} />
        </>
      )}
    </section>
  );
}

/** Values are JSON, so that null and "null" differ. */
function RowDiff({ of: { table, before, after } }: { of: Change }) {
  const columns = Object.keys({ ...before, ...after });
  const isSame = (column: string) => before && after && toText(before[column]) === toText(after[column]);
  const same = Object.fromEntries(columns.filter(isSame).map((column) => [column, after?.[column]]));
  return (
    <div className="diff">
      <div className="row">
        <strong className="mono">{table}</strong>
        <Badge tone={!before ? 'good' : !after ? 'bad' : 'warn'}>
          {!before ? 'inserted' : !after ? 'deleted' : 'updated'}
        </Badge>
        <span className="clip muted" title={toText(same)}>
          {gist(same)}
        </span>
      </div>
      {columns
        .filter((column) => !isSame(column))
        .map((column) => (
          <div key={column}>
            {before && <del className="bad">{`− ${column}: ${toText(before[column])}`}</del>}
            {after && <ins className="good">{`+ ${column}: ${toText(after[column])}`}</ins>}
          </div>
        ))}
    </div>
  );
}

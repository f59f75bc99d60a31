import { useState } from 'react';
import type { Change, ReplayReport } from '../../../protocol/replies.js';
import { useJob } from '../api/hooks.js';
import { request } from '../api/http.js';
import { toText } from '../api/json.js';
import { Badge } from '../parts/badges.js';
import { Pager } from '../parts/controls.js';
import { count, gist } from '../parts/format.js';
import { Failure, Notice } from '../parts/states.js';
import { useServer } from '../shell/server.js';

const PAGE = 20;

/** What an episode did to its database. The record doesn't hold that, so its steps run again on a fresh copy. */
export function DatabaseChanges({ id, steps }: { id: string; steps: number }) {
  const [report, setReport] = useState<ReplayReport>();
  const [page, setPage] = useState(0);
  const { busy, error, run } = useJob();
  if (!useServer().database) return null;
  const load = async () => {
    const body = { rescore: true, changes: true };
    setReport(await request<ReplayReport>('POST', `trajectories/${id}/replay`, { body }));
    setPage(0);
  };
  const { changes, difference, steps_replayed } = report ?? {};
  return (
    <section className="card stack" aria-label="Database changes">
      <div className="row spread">
        <h2>Database changes</h2>
        {(error || report?.steps_recorded !== steps) && (
          <button
            aria-busy={busy}
            title="Runs the steps again on a fresh copy"
            onClick={() => busy || run(load)}
          >
            {report ? 'Update' : 'Show changes'}
          </button>
        )}
      </div>
      <Failure error={error} />
      {difference && (
        <Notice tone="warn">
          The episode does not repeat at step {difference.step}, so its own changes are not known.
        </Notice>
      )}
      {changes && !difference && (
        <>
          <p className="muted">
            {count(changes.length, 'row')} changed, as of step {steps_replayed}.
          </p>
          {changes.slice(page * PAGE, (page + 1) * PAGE).map((change, at) => (
            <RowDiff key={at} of={change} />
          ))}
          <Pager
            total={changes.length}
            size={PAGE}
            page={page}
            onChange={setPage}
            numberAt={(at) => at + 1}
          />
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

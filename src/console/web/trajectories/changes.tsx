import { useMemo, useState } from 'react';
import type { ReplayReport, Trajectory } from '../../../protocol/replies.js';
import type { Verdict } from '../../../protocol/verdict.js';
import { useJob } from '../api/hooks.js';
import { request } from '../api/http.js';
import { Pager, usePage } from '../parts/controls.js';
import { count } from '../parts/format.js';
import { Failure, Notice } from '../parts/states.js';
import { MissingList } from '../verdict/lists.js';
import { marksOf, type Mark } from '../verdict/marks.js';
import { verdictOf } from '../verdict/read.js';
import { RowDiff } from './row-diff.js';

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

interface Props {
  id: string;
  steps: number;
  /** The record, where the page has it already. If it holds changes and a verdict, they are shown unasked. */
  loaded?: Trajectory;
}

/** What an episode did to its database. */
export function DatabaseChanges({ id, steps, loaded }: Props) {
  const [found, setFound] = useState<Partial<Found>>({});
  const { record, replay }: Partial<Found> =
    loaded?.changes && verdictOf(loaded.steps) ? { record: loaded } : found;
  const { busy, error, run } = useJob();
  const { changes } = replay ?? record ?? {};
  const [shown, pager] = usePage(changes ?? [], PAGE);
  const verdict = record && verdictOf(record.steps);
  const marks = useMemo(() => verdict && changes && marksOf(changes, verdict), [verdict, changes]);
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
            <RowDiff key={at} of={change} mark={marks?.get(change)} />
          ))}
          <Pager {...pager} />
          {verdict && marks && <NotMade verdict={verdict} marks={[...marks.values()]} />}
        </>
      )}
    </section>
  );
}

/** The missing changes, but for those that are marked in the diff as nearly right. */
function NotMade({ verdict: { missing, counts }, marks }: { verdict: Verdict; marks: Mark[] }) {
  const marked = new Set(marks.flatMap((mark) => (mark.kind === 'nearly right' ? [mark.missing] : [])));
  const others = missing.filter((each) => !marked.has(each));
  return <MissingList name="Missing from this diff" of={others} total={counts.missing - marked.size} />;
}

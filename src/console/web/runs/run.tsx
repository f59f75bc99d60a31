import type { RunSummary } from '../../../protocol/runs.js';
import { time } from '../parts/format.js';
import { Empty, Loading } from '../parts/states.js';
import { link } from '../shell/router.js';
import { runPath, runRoute, useFigures } from './figures.js';
import { NoFigures, Options } from './options.js';
import { Report } from './report.js';

export function RunView({ run, query }: { run: string; query: Record<string, string> }) {
  const { split, by, pass } = query;
  const { data, error, mutate } = useFigures<RunSummary>(
    runRoute(run, { split, by, pass }),
    ({ episodes }) => episodes,
  );
  return (
    <div className="page">
      <div className="row spread heading">
        <div>
          <h1 className="text">Run {run}</h1>
          <p className="muted">
            {data?.first_at &&
              data.last_at &&
              `${data.environments.join(', ')} · ${time(data.first_at)} to ${time(data.last_at)} · `}
            <a href={link('compare', { b: run, split })}>Compare with another</a>
          </p>
        </div>
        <Options path={runPath(run)} query={query} takesPass />
      </div>
      <NoFigures error={error} retry={mutate} />
      {!data && !error && <Loading what="the run" />}
      {data?.episodes === 0 && <Empty title="This run has no episode in that split" />}
      {data && data.episodes > 0 && <Report figures={data} filter={{ run, split }} />}
    </div>
  );
}

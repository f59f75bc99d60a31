import type { Statistics } from '../../../protocol/runs.js';
import { Empty, Loading } from '../parts/states.js';
import { useFigures } from '../runs/figures.js';
import { NoFigures, Options } from '../runs/options.js';
import { Report } from '../runs/report.js';
import { link, queryText } from '../shell/router.js';
import { useServer } from '../shell/server.js';

/** The figures of all this environment's simulated episodes, whether they are of a run or not. */
export function Rewards({ query }: { query: Record<string, string> }) {
  const { name } = useServer();
  const { split, by, pass } = query;
  // A session in production has no task and no reward.
  const filter = { environment: name, mode: 'simulation', split };
  const { data, error, mutate } = useFigures<Statistics>(
    `trajectories/summary${queryText({ ...filter, by, pass })}`,
    ({ episodes }) => episodes,
  );
  return (
    <>
      <div className="row spread heading">
        <h2>All episodes of {name}</h2>
        <Options path="overview" query={query} takesPass />
      </div>
      <NoFigures error={error} retry={mutate} />
      {!data && !error && <Loading what="rewards" />}
      {data?.episodes === 0 && (
        <Empty title="No episodes yet">
          <a href={link('play')}>Play one</a>, or point a trainer at this server.
        </Empty>
      )}
      {data && data.episodes > 0 && <Report figures={data} filter={filter} />}
    </>
  );
}

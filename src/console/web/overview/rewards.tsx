import { useMemo } from 'react';
import uPlot from 'uplot';
import { LIVE_MS, useGet } from '../api/hooks.js';
import { hasStatus } from '../api/http.js';
import type { Page, Summary } from '../../../protocol/replies.js';
import { useKept } from '../api/storage.js';
import { Facts } from '../parts/badges.js';
import { amount, count, time } from '../parts/format.js';
import { Empty, Failure, Loading, RecordingOff } from '../parts/states.js';
import { link, queryText } from '../shell/router.js';
import { useServer } from '../shell/server.js';
import { Chart, type Palette } from './chart.js';
import { histogram, mean, movingMean } from './statistics.js';

const NEWEST = 1000;
const WINDOW = 20;

const shown = (_: uPlot, value: number | null) => (value === null ? '–' : amount(value));

const overTime = ({ accent, faint, axis }: Palette) => ({
  axes: [{ ...axis, space: 80 }, axis],
  scales: {
    // With one episode, uPlot would span years.
    x: {
      range: (_: uPlot, min: number, max: number): uPlot.Range.MinMax =>
        max - min < 2 ? [min - 1, max + 1] : [min, max],
    },
  },
  series: [
    {
      label: 'Started',
      value: (_: uPlot, at: number | null) => (at === null ? '–' : time(new Date(at * 1000).toISOString())),
    },
    {
      label: 'Reward',
      stroke: faint,
      paths: () => null,
      points: { show: true, size: 5, width: 0, fill: faint },
      value: shown,
    },
    { label: `Mean of ${WINDOW}`, stroke: accent, width: 2, points: { show: false }, value: shown },
  ],
});

const distribution = ({ accent, axis }: Palette) => ({
  axes: [
    { ...axis, grid: { show: false } },
    { ...axis, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500] },
  ],
  scales: {
    x: { time: false },
    y: { range: (_: uPlot, __: number, max: number): uPlot.Range.MinMax => [0, max * 1.1] },
  },
  series: [
    { label: 'Reward near', value: shown },
    {
      label: 'Episodes',
      fill: accent,
      stroke: accent,
      width: 0,
      paths: uPlot.paths.bars?.({ size: [0.85] }),
      points: { show: false },
      value: shown,
    },
  ],
});

/** An abandoned or failed episode has no final reward, and must not count as 0. */
const isScored = ({ end_reason, mode }: Summary) =>
  mode === 'simulation' && end_reason !== null && end_reason !== 'abandoned' && end_reason !== 'error';

export function Rewards() {
  const { name, splits } = useServer();
  const [split, setSplit] = useKept(`${name} charted split`, '');
  const { data, error, mutate } = useGet<Page>(
    `trajectories${queryText({ environment: name, split, limit: NEWEST })}`,
    {
      refreshInterval: LIVE_MS * 2.5,
    },
  );
  const scored = useMemo(() => data?.trajectories.filter(isScored).reverse() ?? [], [data]);
  return (
    <section className="card stack" aria-label="Rewards">
      <div className="row spread">
        <h2>Rewards</h2>
        {splits.length > 1 && !hasStatus(error, 501) && (
          <select aria-label="Split" value={split} onChange={({ target }) => setSplit(target.value)}>
            {['', ...splits].map((each) => (
              <option key={each} value={each}>
                {each || 'All splits'}
              </option>
            ))}
          </select>
        )}
      </div>
      {hasStatus(error, 501) ? <RecordingOff /> : <Failure error={error} retry={mutate} />}
      {!data && !error && <Loading what="rewards" />}
      {data && scored.length === 0 && (
        <Empty title="No scored episodes yet">
          <a href={link('play')}>Play one</a> to its end, or point a trainer at this server.
        </Empty>
      )}
      {data && scored.length > 0 && <Charts scored={scored} listed={data.trajectories.length} />}
    </section>
  );
}

function Charts({ scored, listed }: { scored: Summary[]; listed: number }) {
  const { rewards, timeline, bars } = useMemo(() => {
    const ordered = scored.toSorted((a, b) => Date.parse(a.started_at) - Date.parse(b.started_at));
    const rewards = ordered.map(({ total_reward }) => total_reward ?? 0);
    const times = ordered.map(({ started_at }) => Date.parse(started_at) / 1000);
    const { centres, counts, width } = histogram(rewards);
    // An empty bin at each end keeps the outer bars whole.
    const padded = [(centres[0] ?? 0) - width, ...centres, (centres.at(-1) ?? 0) + width];
    return {
      rewards,
      timeline: [times, rewards, movingMean(rewards, WINDOW)] satisfies uPlot.AlignedData,
      bars: [padded, [0, ...counts, 0]] satisfies uPlot.AlignedData,
    };
  }, [scored]);
  const [least, most] = [amount(Math.min(...rewards)), amount(Math.max(...rewards))];
  return (
    <>
      <Facts
        of={{
          'Mean reward': amount(mean(rewards)),
          Range: `${least} to ${most}`,
          'Mean steps': amount(Math.round(mean(scored.map(({ step_count }) => step_count)) * 10) / 10),
          'Scored episodes': `${amount(scored.length)} of the newest ${amount(listed)}`,
        }}
      />
      <div className="charts">
        <div>
          <h3>Over time</h3>
          <Chart
            label={`Reward over time, for ${count(rewards.length, 'episode')}`}
            data={timeline}
            options={overTime}
          />
        </div>
        <div>
          <h3>Distribution</h3>
          <Chart
            label={`Distribution of rewards, from ${least} to ${most}`}
            data={bars}
            options={distribution}
          />
        </div>
      </div>
    </>
  );
}

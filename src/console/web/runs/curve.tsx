import { useMemo } from 'react';
import uPlot from 'uplot';
import type { Stretch } from '../../../protocol/runs.js';
import { amount, count, percent, score } from '../parts/format.js';
import { Chart, type Palette } from './chart.js';

const WHOLE = [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7].flatMap((unit) => [unit, 2 * unit, 5 * unit]);

const shown = (format: (value: number) => string) => (_: uPlot, value?: number | null) =>
  typeof value === 'number' ? format(value) : '–';

/** One line for each run, the last in the accent colour. */
function optionsOf(format: (value: number) => string, labels: string[], isShare = false) {
  return ({ accent, other, bad, axis }: Palette) => ({
    axes: [
      { ...axis, space: 70, incrs: WHOLE },
      { ...axis, values: (_: uPlot, ticks: number[]) => ticks.map(format) },
    ],
    scales: {
      x: { time: false, range: (_: uPlot, __: number, max: number): uPlot.Range.MinMax => [0, max] },
      y: isShare ? { range: (_: uPlot, __: number, max: number): uPlot.Range.MinMax => [0, max || 1] } : {},
    },
    series: [
      { label: 'Up to episode', value: shown(amount) },
      ...labels.map((label, at) => {
        const stroke = at < labels.length - 1 ? other : isShare && at === 0 ? bad : accent;
        // With points, a stretch between two that have no reward is still seen.
        return {
          label,
          stroke,
          width: 2,
          points: { show: true, size: 4, fill: stroke },
          value: shown(format),
        };
      }),
    ],
  });
}

const ONE = { rewards: optionsOf(score, ['Mean reward']), errors: optionsOf(percent, ['Errors'], true) };
const TWO = { rewards: optionsOf(score, ['A', 'B']), errors: optionsOf(percent, ['A', 'B'], true) };

function dataOf(curves: Stretch[][], valueOf: (stretch: Stretch) => number | null): uPlot.AlignedData {
  return uPlot.join(
    curves.map((curve) => [curve.map(({ last_episode }) => last_episode), curve.map(valueOf)]),
  );
}

/** The mean reward and the share of errors by episode, of one run or of two. */
export function Curves({ a, b }: { a: Stretch[]; b?: Stretch[] }) {
  const { rewards, errors } = useMemo(() => {
    const curves = b ? [a, b] : [a];
    return {
      rewards: dataOf(curves, ({ mean_reward }) => mean_reward),
      errors: dataOf(curves, (stretch) => stretch.errors / stretch.episodes),
    };
  }, [a, b]);
  const options = b ? TWO : ONE;
  const span = a[0]?.episodes ?? 1;
  return (
    <div className="charts">
      <div hidden={![...a, ...(b ?? [])].some(({ scored }) => scored > 0)}>
        <h3>Mean reward by episode{!b && span > 1 && `, ${count(span, 'episode')} to a point`}</h3>
        <Chart
          label={`Mean reward by episode, ${courseOf(a)}${b ? `, against ${courseOf(b)}` : ''}`}
          data={rewards}
          options={options.rewards}
        />
      </div>
      <div>
        <h3>Episodes that ended in an error</h3>
        <Chart label="Share of errors by episode" data={errors} options={options.errors} />
      </div>
    </div>
  );
}

function courseOf(curve: Stretch[]): string {
  const means = curve.flatMap(({ mean_reward }) => mean_reward ?? []);
  return `from ${score(means[0] ?? null)} to ${score(means.at(-1) ?? null)}`;
}

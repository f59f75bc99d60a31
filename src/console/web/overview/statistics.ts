export const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** For each value, the mean of it and the `window - 1` before it. */
export function movingMean(values: number[], window: number): number[] {
  return values.map((_, at) => mean(values.slice(Math.max(0, at + 1 - window), at + 1)));
}

/** Counts values into about 20 bins, centred on round numbers so that rewards such as 0 and 1 get a bar each. */
export function histogram(values: number[]): { centres: number[]; counts: number[]; width: number } {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const rough = (most - least > 1e-9 * Math.abs(most) ? most - least : Math.abs(most) || 1) / 20;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const width = unit * ([1, 2, 5].find((factor) => unit * factor >= rough) ?? 10);
  const first = Math.round(least / width);
  const counts = new Array<number>(Math.round(most / width) - first + 1).fill(0);
  for (const value of values) {
    const bin = Math.round(value / width) - first;
    counts[bin] = (counts[bin] ?? 0) + 1;
  }
  return { centres: counts.map((_, bin) => (first + bin) * width), counts, width };
}

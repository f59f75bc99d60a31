import { useState } from 'react';
import type { Tally, TaskName } from '../../../protocol/runs.js';
import { LIVE_MS, useGet } from '../api/hooks.js';
import { link, queryText, type Query } from '../shell/router.js';

export const runPath = (run: string) =>
  `runs/${encodeURIComponent(run.replace(/\p{Surrogate}/gu, '\uFFFD'))}`;
export const runLink = (run: string) => link(runPath(run));

/** The name goes in the query, since a browser drops `.` and `..` from a path. */
export const runRoute = (name: string, query: Query) => `runs/-${queryText({ name, ...query })}`;

/** The episodes of one task, among those that `filter` takes. */
export const taskLink = (filter: Query, { environment, split, index, task }: TaskName) =>
  link('trajectories', {
    ...filter,
    replaced: 'false',
    environment,
    ...(index === null ? { task } : { split: split ?? '', index }),
  });

/** Figures read every episode, so the more there are, the more rarely they are asked for: every 20 s at 100,000. */
export function useFigures<T>(path: string | null, episodesOf: (figures: T) => number) {
  const [refreshInterval] = useState(
    () => (latest?: T) => Math.max(LIVE_MS * 2.5, latest ? episodesOf(latest) / 5 : 0),
  );
  return useGet<T>(path, { refreshInterval, revalidateOnFocus: false });
}

/** A task that only ever failed is the worst. One with neither a reward nor an error can't be ranked, and is last. */
export function worstFirst(a: Tally, b: Tally): number {
  const rankOf = ({ mean_reward, errors }: Tally) => mean_reward ?? (errors > 0 ? -Infinity : Infinity);
  return rankOf(a) === rankOf(b) ? b.errors - a.errors : rankOf(a) - rankOf(b);
}

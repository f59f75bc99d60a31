import { useState } from 'react';
import type { Page } from '../../../protocol/replies.js';
import { useGet } from '../api/hooks.js';
import { Loading } from '../parts/states.js';
import type { Player } from '../play/use-player.js';
import { queryText } from '../shell/router.js';
import { TrajectoryList } from './list.js';
import { TrajectoryView } from './view.js';

const PART_OF_ID = /^[\da-f-]{1,35}$/i;

interface Props {
  id: string;
  query: Record<string, string>;
  player: Player;
}

/** The trajectory that an address names by its whole or short id. Where several fit, it lists them. */
export function TrajectoryById({ id: given, ...props }: Props) {
  const id = given.trim();
  const [filter] = useState({ id });
  const isPart = PART_OF_ID.test(id);
  const { data, error } = useGet<Page>(isPart ? `trajectories${queryText({ id, limit: 2 })}` : null, {
    revalidateOnFocus: false,
  });
  if (isPart && !data && !error) return <Loading what="the trajectory" />;
  const [first, second] = data?.trajectories ?? [];
  // The list also says why the search failed.
  if (second || (error && !data)) return <TrajectoryList query={filter} />;
  return <TrajectoryView id={first?.id ?? id} {...props} />;
}

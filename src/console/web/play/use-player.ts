import { useEffect, useMemo, useRef, useState } from 'react';
import type { Fields, ResetOptions } from '../../../protocol/wire.js';
import { LIVE_MS } from '../api/hooks.js';
import { storage } from '../api/storage.js';
import { catchUp, endSession, reset, step, type Episode } from './session.js';

export type Player = ReturnType<typeof usePlayer>;

/** This tab's episode, and what can be done with it. */
export function usePlayer() {
  const [episode, setEpisode] = useState<Episode>();
  const latest = useRef<Episode>(undefined);

  const moves = useMemo(() => {
    // One request at a time, so that a poll can't undo a step.
    let queue: Promise<unknown> = Promise.resolve();
    const inTurn = <T>(job: () => Promise<T>) => {
      const result = queue.then(job);
      queue = result.catch(() => {});
      return result;
    };
    const show = (next?: Episode) => {
      setEpisode((latest.current = next));
      storage.set('unfinished', next && !next.status.done ? next.status.trajectory_id : null);
    };
    const update = async (taken?: Parameters<typeof catchUp>[1]) => {
      if (latest.current) show(await catchUp(latest.current, taken));
    };
    return {
      start: (options: ResetOptions) => inTurn(async () => show(await reset(options))),
      /** Gives the observation of an action that is not a step. */
      act: (action: Fields) =>
        inTurn(async () => {
          const before = latest.current?.state.step_count;
          const reply = await step(action).catch(async (error: unknown) => {
            // A failed step may have ended the episode.
            await update().catch(() => {});
            throw error;
          });
          await update({ action, reply });
          return latest.current?.state.step_count === before ? reply.observation : undefined;
        }),
      refresh: () => inTurn(update),
      end: () => inTurn(async () => (await endSession(), show())),
    };
  }, []);

  const live = episode !== undefined && !episode.status.done && !episode.lost;
  useEffect(() => {
    if (!live) return;
    let waiting = false;
    const timer = setInterval(() => {
      if (waiting || document.hidden) return;
      waiting = true;
      // A failure shows at the next action; a poll just tries again.
      void moves
        .refresh()
        .catch(() => {})
        .finally(() => (waiting = false));
    }, LIVE_MS);
    return () => clearInterval(timer);
  }, [live, moves]);

  useEffect(() => {
    const leave = () => void endSession();
    addEventListener('pagehide', leave);
    return () => removeEventListener('pagehide', leave);
  }, []);

  return { episode, ...moves };
}

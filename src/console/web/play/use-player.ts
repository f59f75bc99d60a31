import pLimit from 'p-limit';
import { useEffect, useMemo, useRef, useState } from 'react';
import { messageOf } from '../../../protocol/errors.js';
import { isFields, type Fields, type ResetOptions } from '../../../protocol/wire.js';
import { LIVE_MS } from '../api/hooks.js';
import { isUnanswered } from '../api/http.js';
import { toText } from '../api/json.js';
import { storage } from '../api/storage.js';
import { useServer } from '../shell/server.js';
import { afterReply, catchUp, endSession, reset, step, type Episode } from './session.js';

const UNKNOWN =
  'No answer came, so the step may or may not have been taken. The timeline will tell once the server answers.';

export type Player = ReturnType<typeof usePlayer>;

/** This tab's episode, and what can be done with it. */
export function usePlayer() {
  const [episode, setEpisode] = useState<Episode>();
  const latest = useRef<Episode>(undefined);
  // An environment may have a reset option of that name.
  const { properties } = useServer().schemas.reset;
  const takesLabels = !(isFields(properties) && 'labels' in properties);

  const moves = useMemo(() => {
    // One request at a time, so that a poll can't undo a step.
    const inOrder = pLimit(1);
    const show = (next?: Episode) => {
      setEpisode((latest.current = next));
      storage.set('unfinished', next && !next.status.done ? next.status.trajectory_id : null);
    };
    const update = async () => {
      if (latest.current) show(await catchUp(latest.current));
    };
    /** Gives the observation of an action that is not a step. */
    const take = async (action: Fields) => {
      const before = latest.current;
      if (!before) return undefined;
      const hasMoved = () => latest.current?.state.step_count !== before.state.step_count;
      let reply;
      try {
        reply = await step(action);
      } catch (error) {
        // A failed step may have ended the episode, and an unanswered one may have been taken.
        const doubted = isUnanswered(error) ? { ...before, unanswered: action } : before;
        const after = await catchUp(doubted).catch(() => undefined);
        if (after) show(after);
        if (!isUnanswered(error) || (after && !hasMoved())) throw error;
        if (!after) show({ ...doubted, behind: UNKNOWN });
        return undefined;
      }
      const taken = { action, reply };
      show(
        await catchUp(before, taken).catch((error: unknown) => ({
          ...afterReply(before, taken),
          behind: `The action was carried out, but the state could not be read after it. ${messageOf(error)}`,
        })),
      );
      return hasMoved() ? undefined : reply.observation;
    };
    const starting = new Map<string, Promise<void>>();
    /** Asking again for a start that is under way makes no second episode. */
    const start = (options: ResetOptions) => {
      const key = toText(options);
      const started =
        starting.get(key) ??
        inOrder(async () => show(await reset(options, takesLabels))).finally(() => starting.delete(key));
      starting.set(key, started);
      return started;
    };
    return {
      start,
      act: (action: Fields) => inOrder(() => take(action)),
      /** It waits for a call in flight, which may itself end the episode. */
      finish: () => inOrder(async () => latest.current?.status.done || take({ type: 'finish' })),
      refresh: () => inOrder(update),
      end: () =>
        inOrder(async () => {
          await endSession();
          return show();
        }),
    };
  }, [takesLabels]);

  const live = episode !== undefined && (!episode.status.done || !!episode.behind) && !episode.lost;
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

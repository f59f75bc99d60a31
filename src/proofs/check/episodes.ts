import pLimit from 'p-limit';
import { LocalTrainer } from '../../engine/sessions/local-trainer.js';
import type { SessionPool } from '../../engine/sessions/session-pool.js';
import { messageOf } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { Fields, StepResult } from '../../protocol/wire.js';
import { withoutErrorId } from '../../config/log.js';
import type { Played } from './plan.js';

/** All that a trainer can see after a reset or a step, without what differs by design. */
export async function look(trainer: LocalTrainer, taking: Promise<StepResult>): Promise<Fields> {
  const failed = (error: unknown) => ({ error: messageOf(error) });
  const result = await taking.then(
    ({ observation: { metadata: _, ...observation }, ...rest }) => ({ observation, ...rest }),
    failed,
  );
  const state = await trainer
    .state()
    .then(
      ({ episode_id: _, step_count: __, episode, ...state }) => ({ state, over: episode?.done ?? true }),
      failed,
    );
  return JSON.parse(withoutErrorId(toJson({ ...result, ...state }))) as Fields;
}

/** Plays the episodes again one after another, as they were first played. */
export async function repeat(pool: SessionPool, played: Played[]): Promise<Played[]> {
  const again: Played[] = [];
  for (const episode of played) again.push(...(await inLockstep(pool, [episode])));
  return again;
}

/**
 * Plays each episode twice with as many open at once as its resources allow. First they take turns, which shows best whose step did the
 * harm. Then they step in the same tick, since a shared batcher such as a DataLoader mixes up only such calls.
 */
export async function interleave(pool: SessionPool, played: Played[]): Promise<Played[]> {
  const twice = [...played, ...played];
  const size = Math.min(twice.length, pool.served.scopes.worlds.capacity);
  const again: Played[] = [];
  for (const atOnce of [1, Infinity])
    for (let at = 0; at < twice.length; at += size)
      again.push(...(await inLockstep(pool, twice.slice(at, at + size), atOnce)));
  return again;
}

async function inLockstep(pool: SessionPool, played: Played[], atOnce = 1): Promise<Played[]> {
  const players = played.map((episode) => ({
    ...episode,
    seen: [] as Fields[],
    trainer: new LocalTrainer(pool),
  }));
  const limit = pLimit(atOnce);
  await limit.map(players, async ({ trainer, reset, seen }) =>
    seen.push(await look(trainer, trainer.reset(reset))),
  );
  for (let step = 0; players.some(({ actions }) => step < actions.length); step++) {
    await limit.map(players, async ({ trainer, actions, seen }) => {
      const action = actions[step];
      if (action) seen.push(await look(trainer, trainer.step(action)));
    });
  }
  await Promise.all(players.map(({ trainer }) => trainer.close()));
  return players.map(({ trainer: _, ...episode }) => episode);
}

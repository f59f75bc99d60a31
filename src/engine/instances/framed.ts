import { type Awaitable } from '../../authoring/hooks.js';
import { frames, type Frame } from '../../world/world.js';
import { InstanceLost } from './hosting.js';

/** Runs `job` in `frame`. If the episode has lost a resource, such as its database, the call's result is discarded. */
export function inFrame<T>(frame: Frame, job: () => Awaitable<T>): Awaitable<T> {
  const { world } = frame;
  // Also after a job that succeeded: the application may well have caught the error of a lost connection.
  const requireIntact = () => {
    if (world.fault) throw new InstanceLost(world.fault.message, { cause: world.fault.cause });
  };
  requireIntact();
  if (world.values.size === 0) return frames.run(frame, job);
  return new Promise<T>((resolve, reject) => {
    world.onLost = reject;
    Promise.resolve(frames.run(frame, job)).then(resolve, reject);
  }).finally(requireIntact);
}

import type { Phase } from '../../world/phase.js';
import { frames, World } from '../../world/world.js';
import { Call } from '../calls/call.js';
import { InstanceLost, type Instance } from './hosting.js';

const PHASES: Partial<Record<keyof Instance, Phase>> = {
  reset: 'act',
  restore: 'act',
  callTool: 'act',
  step: 'act',
  tick: 'tick',
  score: 'score',
};

/** Runs every method of `instance` in a frame of its world. Once that has lost a part, no outcome counts. */
export function framed(instance: Instance, world: World): Instance {
  const check = () => {
    if (world.fault) throw new InstanceLost(world.fault);
  };
  return new Proxy(instance, {
    get(target, key: keyof Instance) {
      const method = Reflect.get(target, key) as ((call: Call, ...args: unknown[]) => unknown) | undefined;
      if (!method) return undefined;
      return (call: Call, ...args: unknown[]) => {
        const frame = { world, phase: PHASES[key] ?? 'read', tape: call.tape };
        const run = () => frames.run(frame, () => method.call(target, call, ...args));
        if (key === 'close' || world.parts.size === 0) return run();
        // The application may well have caught the error of a lost connection.
        return Promise.resolve().then(check).then(run).finally(check);
      };
    },
  });
}

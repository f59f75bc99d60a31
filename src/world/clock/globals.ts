import crypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';
import { v4 } from 'uuid';
import { frames } from '../world.js';

let areFollowing = false;

/** Makes `Date`, `Math.random` and `crypto.randomUUID` follow the calling episode. Outside one they are as they were. */
export function followEpisodes(): void {
  if (areFollowing) return;
  areFollowing = true;
  const simulated = () => {
    const frame = frames.getStore();
    return frame?.world.time && !frame.isReal ? { time: frame.world.time, phase: frame.phase } : undefined;
  };
  const randomStream = (name: string) => {
    const { time, phase } = simulated() ?? {};
    return time?.randomStream(`${name} ${phase}`);
  };

  const RealDate = Date;
  const realNow = Date.now;
  Date.now = () => simulated()?.time.nowMs ?? realNow();
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    construct: (target, args, newTarget) =>
      Reflect.construct(target, args.length > 0 ? args : [RealDate.now()], newTarget) as object,
    apply: () => new RealDate(RealDate.now()).toString(),
  });

  const realRandom = Math.random;
  Math.random = () => randomStream('random')?.float() ?? realRandom();

  const realUuid = crypto.randomUUID;
  crypto.randomUUID = globalThis.crypto.randomUUID = (options?: crypto.RandomUUIDOptions) => {
    const rng = randomStream('uuid');
    return rng
      ? (v4({ random: Uint8Array.from({ length: 16 }, () => rng.int(0, 255)) }) as crypto.UUID)
      : realUuid(options);
  };
  syncBuiltinESMExports();
}

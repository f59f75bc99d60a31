import type { Rng } from '../../authoring/rng.js';
import { simulatedFrame } from '../world.js';
import { followDates } from './dates.js';
import { uuidOf } from './uuid.js';

/** Libraries such as nanoid and uuid fill a larger buffer once, and hand out its bytes to any caller in the process. */
const MAX_SEEDED_BYTES = 128;

let following: Promise<void> | undefined;

/** Makes the time and the random functions follow the calling episode. Outside one they are as they were. */
export function followEpisodes(): Promise<void> {
  return (following ??= import('./stand-ins.js').then(({ simulated }) => {
    Object.assign(simulated, RANDOM_FUNCTIONS, { now: () => simulatedFrame()?.world.time?.nowMs });
    followDates();
  }));
}

/** Each function has its own stream in each phase, so that one's draws never shift another's. */
function streamOf(name: string): Rng | undefined {
  const frame = simulatedFrame();
  return frame?.world.time?.randomStream(`${name} ${frame.phase}`);
}

function bytesOf(name: string, size: number): Buffer | undefined {
  const rng = Number.isInteger(size) && size >= 0 && size <= MAX_SEEDED_BYTES ? streamOf(name) : undefined;
  return rng && Buffer.from(Array.from({ length: size }, () => rng.int(0, 255)));
}

/** Gives `value`, and also hands it to a callback at the end of `args`. */
function answer<T>(value: T | undefined, args: unknown[]): T | undefined {
  const callback = args.at(-1);
  if (value !== undefined && typeof callback === 'function') process.nextTick(callback, null, value);
  return value;
}

// Arguments that are not valid go to the real function, which refuses them.
const RANDOM_FUNCTIONS = {
  random: () => streamOf('random')?.float(),
  randomBytes: (size: number, ...rest: unknown[]) => answer(bytesOf('bytes', size), rest),
  randomUUID() {
    const bytes = bytesOf('uuid', 16);
    return bytes && uuidOf(bytes);
  },
  randomInt(...args: unknown[]) {
    const [min, max] = (typeof args[1] === 'number' ? args : [0, args[0]]) as [number, number];
    const isValid =
      Number.isSafeInteger(min) && Number.isSafeInteger(max) && min < max && max - min < 2 ** 48;
    return answer(isValid ? streamOf('int')?.int(min, max - 1) : undefined, args);
  },
  getRandomValues(array: ArrayBufferView) {
    const bytes = ArrayBuffer.isView(array) ? bytesOf('values', array.byteLength) : undefined;
    bytes?.copy(new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
    return bytes && array;
  },
};

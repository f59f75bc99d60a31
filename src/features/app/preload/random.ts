import crypto, { createCipheriv, createHash, type Cipher } from 'node:crypto';
import { uuidOf } from '../../../world/clock/uuid.js';

type Callback = (error: null, value: unknown) => void;
type Bytes = ArrayBuffer | ArrayBufferView;

const FLOAT_BYTES = 6;

/** Makes every random function draw from a seed, and gives the function that sets another. */
export function seedRandomness(seed: string): (seed: string) => void {
  // One for each function and size, so that a driver's nonce shifts none of the application's draws.
  const streams = new Map<string, Cipher>();
  let ordinals = 0;
  const draw = (name: string, size: number): Buffer => {
    const key = `${name} ${size}`;
    const stream =
      streams.get(key) ??
      createCipheriv('aes-256-ctr', createHash('sha256').update(`${seed} ${key}`).digest(), Buffer.alloc(16));
    streams.set(key, stream);
    return stream.update(Buffer.alloc(size));
  };
  const fraction = (bytes: Buffer, at = 0) => bytes.readUIntBE(at, FLOAT_BYTES) / 2 ** (8 * FLOAT_BYTES);

  let floats: Buffer = Buffer.alloc(0);
  let used = 0;
  Math.random = () => {
    if (used === floats.length) {
      floats = draw('random', 256 * FLOAT_BYTES);
      used = 0;
    }
    return fraction(floats, (used += FLOAT_BYTES) - FLOAT_BYTES);
  };

  const fill = (name: string, target: Bytes, offset = 0, count?: number) => {
    const bytes = ArrayBuffer.isView(target)
      ? Buffer.from(target.buffer, target.byteOffset, target.byteLength)
      : Buffer.from(target);
    const unit = (target as Partial<Uint8Array>).BYTES_PER_ELEMENT ?? 1;
    draw(name, count === undefined ? bytes.length - offset * unit : count * unit).copy(bytes, offset * unit);
    return target;
  };
  const fillBuffer = (target: Bytes, offset?: number, count?: number) => fill('fill', target, offset, count);
  const uuid = () => uuidOf(draw('uuid', 16));
  replace(crypto, 'randomBytes', (size: number) => draw('bytes', Math.floor(size)));
  replace(crypto, 'randomFill', fillBuffer, crypto.randomFillSync);
  replace(crypto, 'randomFillSync', fillBuffer);
  replace(crypto, 'randomUUID', uuid);
  replace(crypto, 'randomInt', (first: number, second?: number) => {
    const [min, max] = second === undefined ? [0, first] : [first, second];
    return min + Math.floor(fraction(draw('int', FLOAT_BYTES)) * (max - min));
  });
  if ('randomUUIDv7' in crypto) {
    // The time stands still within a step, so a count after it keeps the ids in order.
    const uuidV7 = () => {
      const time = Date.now().toString(16).padStart(12, '0');
      const count = (ordinals++ % 4096).toString(16).padStart(3, '0');
      return `${time.slice(0, 8)}-${time.slice(8)}-7${count}${uuidOf(draw('uuid7', 16)).slice(18)}`;
    };
    replace(crypto, 'randomUUIDv7', uuidV7);
  }
  for (const alias of ['pseudoRandomBytes', 'prng', 'rng']) Reflect.set(crypto, alias, crypto.randomBytes);
  // `getRandomValues` of node:crypto calls this one.
  replace(crypto.webcrypto, 'getRandomValues', (target: Bytes) => fill('values', target));
  replace(crypto.webcrypto, 'randomUUID', uuid);

  return (next) => {
    if (next === seed) return;
    seed = next;
    used = floats.length;
    ordinals = 0;
    streams.clear();
  };
}

/** The real function runs first, without a callback, so that it refuses whatever it would. */
function replace<Holder extends object>(
  holder: Holder,
  name: keyof Holder,
  seeded: (...args: never[]) => unknown,
  check: unknown = holder[name],
): void {
  Reflect.set(holder, name, (...args: unknown[]) => {
    const callback = typeof args.at(-1) === 'function' ? (args.pop() as Callback) : undefined;
    Reflect.apply(check as () => unknown, holder, args);
    const value = seeded(...(args as never[]));
    return callback ? process.nextTick(callback, null, value) : value;
  });
}

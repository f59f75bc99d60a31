// A library may keep `Date.now` or a random function as it loads, before any environment has asked for a clock.
// So each entry point imports this first. Until `followEpisodes` has run, a stand-in only calls the real function.
import crypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';

type AnyFunction = (...args: never[]) => unknown;

/** Each gives the calling episode's value, or undefined where the real function is to answer. */
export const simulated: Partial<
  Record<'now' | 'random' | 'randomUUID' | 'randomInt' | 'randomBytes' | 'getRandomValues', AnyFunction>
> = {};

function standIn(holder: object, name: keyof typeof simulated): void {
  const real = Reflect.get(holder, name) as AnyFunction;
  Reflect.set(holder, name, (...args: never[]) => simulated[name]?.(...args) ?? real.apply(holder, args));
}

standIn(Date, 'now');
standIn(Math, 'random');
for (const name of ['randomUUID', 'randomInt', 'randomBytes'] as const) standIn(crypto, name);
// `getRandomValues` of node:crypto calls this one.
for (const name of ['randomUUID', 'getRandomValues'] as const) standIn(globalThis.crypto, name);
syncBuiltinESMExports();

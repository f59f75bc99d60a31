import crypto from 'node:crypto';
import { Injectable, Module } from '@nestjs/common';
import { Clock, Environment, Tool, ToolError } from 'openenv-nest';
import { testEnvironment } from 'openenv-nest/testing';
import { z } from 'zod';

const START = '2026-01-01T09:00:00.000Z';
const later = (seconds) => new Date(Date.parse(START) + seconds * 1000).toISOString();

@Injectable()
class Reminders {
  constructor(readonly clock: Clock) {}
}

@Module({ providers: [Reminders], exports: [Reminders] })
class RemindersModule {}

/** An environment whose tool runs the function that the test gives it. */
async function open(clock = { start: START, stepS: 60 }, options = {}) {
  let job;
  @Environment({ name: 'timed', imports: [RemindersModule], clock: clock ?? undefined })
  class Timed {
    constructor(private readonly reminders: Reminders) {}

    @Tool({ description: 'Run.' })
    run(_, context) {
      return job(this.reminders.clock, context);
    }

    state() {
      return { drawn: [Math.random(), crypto.randomUUID()] };
    }
  }
  const env = await testEnvironment(Timed, { settings: { OPENENV_LOG_LEVEL: 'silent' }, ...options });
  const run = async (next) => {
    job = next;
    const { result, error } = (await env.call('run')).observation;
    return error?.message ?? result.data;
  };
  return { ...env, run };
}

it('stands still within a step, and moves before each', async () => {
  await using env = await open();
  const read = async (clock) => {
    const before = clock.now();
    await new Promise((resolve) => setTimeout(resolve, 5));
    return [before, new Date(), new Date(Date.now()), new Date(Date())];
  };
  expect(await env.run(read)).toEqual(Array(4).fill(later(60)));
  expect(await env.run(read)).toEqual(Array(4).fill(later(120)));
  await env.reset();
  expect(await env.run(read)).toEqual(Array(4).fill(later(60)));
  expect([Date.now() > Date.parse(later(1e6)), new Date(0).constructor === Date]).toEqual([true, true]);
});

it('runs handlers in order, each at its own time', async () => {
  await using env = await open();
  const seen = [];
  await env.run(async (clock) => {
    const note = (name) => async () => void seen.push([name, new Date().toISOString()]);
    clock.after(30 * 86_400, note('month'));
    clock.after(10, note('first'));
    clock.after(10, () => clock.after(5, note('nested')));
    clock.after(10, note('second'));
    clock.after(20, note('cancelled'))();
  });
  expect(seen).toEqual([]);
  expect(await env.run(async (clock) => (await clock.advance(31 * 86_400), clock.now()))).toBe(
    later(120 + 31 * 86_400),
  );
  expect(seen).toEqual([
    ['first', later(70)],
    ['second', later(70)],
    ['nested', later(75)],
    ['month', later(60 + 30 * 86_400)],
  ]);
});

it('ends the episode in an error where a handler fails between steps, or never lets time move', async () => {
  await using env = await open();
  expect(
    await env.run(
      (clock) => (
        clock.after(0, function again() {
          clock.after(0, again);
        }),
        clock.advance(1)
      ),
    ),
  ).toMatch(/failed unexpectedly/);
  await env.reset();
  await env.run((clock) => void clock.after(1, () => Promise.reject(new ToolError('broke'))));
  await expect(env.run(() => {})).rejects.toThrow(/broke/);
  expect((await env.state()).episode).toMatchObject({ end_reason: 'error', total_reward: null });
});

it('seeds chance, which neither rng, a read of the state nor an effect shifts', async () => {
  await using env = await open();
  const draw = (_, { rng }) => [
    Math.random(),
    crypto.randomUUID(),
    globalThis.crypto.randomUUID(),
    rng.int(1, 1e9),
  ];
  await env.reset({ seed: 1 });
  const first = await env.run(draw);
  await env.reset({ seed: 1 });
  await env.state();
  expect(await env.run((_, { effect }) => effect('real', () => (Math.random(), Date.now())))).toBeGreaterThan(
    Date.parse(later(1e6)),
  );
  expect(await env.run(draw)).toEqual(first);
  await env.reset({ seed: 1 });
  expect(await env.run((_, { rng }) => rng.int(1, 1e9))).toBe(first[3]);
  await env.reset({ seed: 2 });
  expect((await env.run(draw)).filter((each) => first.includes(each))).toEqual([]);
});

it.each([
  ['production', undefined],
  ['simulation', null],
])('is the real clock in %s, with the option as %p', async (mode, clock) => {
  await using env = await open(clock, { mode });
  const before = Date.now();
  expect(
    await env.run(
      (clock) => new Promise((resolve) => clock.after(0.01, () => resolve(clock.now().getTime()))),
    ),
  ).toBeGreaterThan(before);
  expect(await env.run((clock) => clock.advance(1).catch(String))).toMatch(/has the clock option/);
});

it('moves once for an action that is refused and then taken', async () => {
  @Environment({ name: 'typed', action: z.object({ n: z.int() }), clock: { start: START, stepS: 60 } })
  class Typed {
    step() {
      return { at: new Date() };
    }
  }
  await using env = await testEnvironment(Typed);
  await expect(env.step({})).rejects.toThrow(/Invalid action/);
  expect((await env.step({ n: 1 })).observation.at).toBe(later(60));
});

it.each([
  { start: 'noon' },
  { start: '2026-01-01T09:00:00' },
  { start: START, stepS: -1 },
  { start: START, step: 1 },
])('the option %j stops the start', async (clock) => {
  await expect(open(clock)).rejects.toThrow(/The clock of environment "timed"/);
});

import { Injectable } from '@nestjs/common';
import { Environment, Tool } from 'openenv-nest';
import { testEnvironment } from 'openenv-nest/testing';
import { z } from 'zod';

@Injectable()
class Rates {
  constructor() {
    throw new Error('The real service must not start.');
  }
}

@Environment({ name: 'exchange', maxSteps: 2, providers: [Rates] })
class Exchange {
  constructor(private readonly rates: Rates) {}

  @Tool({ description: 'Convert.', input: z.object({ amount: z.number() }) })
  convert({ amount }) {
    return amount * this.rates.euro;
  }

  score({ index }) {
    return { reward: index };
  }
}

class FixedRates {
  euro = 2;
}

it.each([{ useValue: { euro: 2 } }, { useClass: FixedRates }, { useFactory: () => ({ euro: 2 }) }])(
  'takes the real step path, with a provider overridden (%#)',
  async (override) => {
    await using env = await testEnvironment(Exchange, { overrides: [{ provide: Rates, ...override }] });
    expect((await env.reset({ seed: 2n ** 60n })).metadata.seed === 2n ** 60n).toBe(true);
    expect(await env.listTools()).toMatchObject([{ name: 'convert' }]);
    expect(await env.call('convert', { amount: 3 })).toMatchObject({
      observation: { result: { data: 6 } },
      reward: 1,
    });
    expect(await env.call('convert', { amount: '3' })).toMatchObject({
      observation: { error: { error_type: 'invalid_args' } },
      metadata: { end_reason: 'max_steps' },
    });
    expect((await env.state()).episode.total_reward).toBe(3);
    await expect(env.finish()).rejects.toThrow(/has ended/);
  },
);

it('rejects with the cause of a failed start', async () => {
  await expect(testEnvironment(Exchange)).rejects.toThrow('The real service must not start.');
});

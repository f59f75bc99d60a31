import { z } from 'zod';
import type { EnvironmentOptions } from '../../authoring/decorators.js';
import { dateOf } from '../../authoring/schemas/revive.js';
import { quote, StartupError } from '../../protocol/errors.js';

const ClockOption = z.strictObject({
  start: z.union([z.date(), z.string().transform(dateOf).pipe(z.date())], {
    error: 'expected a time such as 2026-01-01T09:00:00Z',
  }),
  stepS: z.number().min(0).default(0),
});

export function clockOf({ name, clock }: EnvironmentOptions): z.output<typeof ClockOption> | undefined {
  const { data, error } = ClockOption.optional().safeParse(clock);
  if (!error) return data;
  throw new StartupError(
    `The clock of environment ${quote(String(name))} is not { start, stepS? }: ${z.prettifyError(error)}`,
  );
}

import { randomUUID } from 'node:crypto';
import { Environment, Tool, type ToolContext } from 'openenv-nest';
import { z } from 'zod';

const Charge = z.object({ card: z.object({ number: z.string() }), cents: z.int().positive() });

/** Stands for an outside service, which never gives the same answer twice. */
const bank = { charge: async (cents: number) => ({ receipt: randomUUID(), cents }) };

@Environment({ name: 'checkout' })
export default class Checkout {
  @Tool({ description: 'Charge a card.', input: Charge, redact: ['card.number'] })
  charge({ cents }: z.infer<typeof Charge>, { effect }: ToolContext) {
    return effect('bank', () => bank.charge(cents));
  }
}

import { z } from 'zod';
import * as input from './inputs.js';
import * as rules from './rules.js';
import type { Change, Records } from './store.js';

function write<Input>(schema: z.ZodType<Input>, rule: (records: Records, input: Input) => Promise<Change>) {
  return { schema, decide: (records: Records, args: unknown) => rule(records, schema.parse(args)) };
}

/** The tools that change the store, by the names that a task's actions use. */
export const WRITES = new Map([
  ['cancel_pending_order', write(input.Cancel, rules.cancelOrder)],
  ['modify_pending_order_address', write(input.OrderAddress, rules.changeOrderAddress)],
  ['modify_pending_order_payment', write(input.OrderPayment, rules.changeOrderPayment)],
  ['modify_pending_order_items', write(input.Swap, rules.changeOrderItems)],
  ['exchange_delivered_order_items', write(input.Swap, rules.exchangeItems)],
  ['return_delivered_order_items', write(input.Return, rules.returnItems)],
  ['modify_user_address', write(input.UserAddress, rules.changeUserAddress)],
] as [string, { schema: z.ZodType; decide(records: Records, args: unknown): Promise<Change> }][]);

const OTHER_TOOLS = [
  'find_user_id_by_email',
  'find_user_id_by_name_zip',
  'get_user_details',
  'get_order_details',
  'get_product_details',
  'get_item_details',
  'list_all_product_types',
  'calculate',
  'transfer_to_human_agents',
];

// A misspelt tool or argument would drop a write from the answer, so it is a fault of the task.
const Action = z
  .object({ name: z.enum([...WRITES.keys(), ...OTHER_TOOLS]), arguments: z.record(z.string(), z.unknown()) })
  .superRefine((action, context) => {
    const issues = WRITES.get(action.name)?.schema.safeParse(action.arguments).error?.issues ?? [];
    for (const { path, message } of issues)
      context.addIssue({ code: 'custom', path: ['arguments', ...path], message });
  });

const Scenario = z.object({
  persona: z.string().nullish(),
  instructions: z.union(
    [
      z.string(),
      z.strictObject({
        domain: z.string().nullish(),
        reason_for_call: z.string(),
        known_info: z.string().nullish(),
        unknown_info: z.string().nullish(),
        task_instructions: z.string().nullish(),
      }),
    ],
    'expected text, or an object with reason_for_call and any of known_info, unknown_info, task_instructions and domain',
  ),
});

/** A task in τ²-bench's form. What would change the reward and is not supported is refused. */
export const RetailTask = z.object({
  id: z.string(),
  user_scenario: Scenario,
  initial_state: z.null('every task starts from the same store, so this must be null').optional(),
  evaluation_criteria: z.strictObject({
    actions: z.array(Action).nullish(),
    communicate_info: z.array(z.string()).nullish(),
    nl_assertions: z.array(z.string()).nullish(),
    env_assertions: z.array(z.unknown()).max(0, 'retail has no assertions of this kind').nullish(),
    reward_basis: z.array(z.string()).nullish(),
  }),
});

export type Action = z.infer<typeof Action>;
export type Scenario = z.infer<typeof Scenario>;
export type RetailTask = z.infer<typeof RetailTask>;

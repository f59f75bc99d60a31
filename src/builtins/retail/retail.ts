import { Optional } from '@nestjs/common';
import { z } from 'zod';
import {
  Environment,
  Resource,
  Tool,
  ToolError,
  type OnSnapshot,
  type ResetContext,
  type Score,
  type ScoredStep,
  type ToolContext,
} from '../../authoring.js';
import { calculate } from './calculate.js';
import { Dialogue, type SavedDialogue } from './dialogue.js';
import { Dataset } from './dataset.js';
import * as input from './inputs.js';
import { providers } from './providers.js';
import * as rules from './rules.js';
import { Simulation } from './simulation.js';
import { lookup, Store, type Lookup } from './store.js';
import type { RetailTask } from './task.js';

const READS = { readOnlyHint: true, openWorldHint: false };
const WRITES = { destructiveHint: true, openWorldHint: false };
const CONFIRM = 'Give the customer the details, and get their yes first.';

@Environment({
  name: 'retail',
  description: "Customer support for an online shop, with the tools and rules of τ²-bench's retail domain.",
  maxSteps: 100,
  requiresSession: 'simulation',
  tasks: Simulation,
  state: z.object({ task_id: z.string().optional() }),
  providers,
})
export default class Retail implements OnSnapshot<SavedDialogue, RetailTask> {
  /** Set by `reset` or `restore`, so only in simulation. */
  private conversation!: Dialogue;

  /** Production injects the durable store. Simulation injects what makes a store for each episode. */
  constructor(
    private readonly dataset: Dataset,
    @Optional() private store: Store,
    @Optional() private readonly simulation: Simulation,
  ) {}

  async reset(context: ResetContext<RetailTask>) {
    this.restore(undefined, context);
    return { policy: this.dataset.policy, customer_message: await this.conversation.open(context) };
  }

  score(step: ScoredStep): Score | Promise<Score> {
    return this.conversation.score(step);
  }

  state() {
    return { task_id: this.conversation?.task.id };
  }

  snapshot(): SavedDialogue {
    return this.conversation.save();
  }

  restore(saved: SavedDialogue | undefined, { task }: ResetContext<RetailTask>): void {
    this.conversation = new Dialogue(this.simulation, task, saved);
    this.store = this.conversation.store;
  }

  @Resource({
    uri: 'retail://policy',
    description: 'The rules for a support agent.',
    mimeType: 'text/markdown',
  })
  policy() {
    return this.dataset.policy;
  }

  @Tool({ description: "Find a user's id by their email address.", input: input.ByEmail, annotations: READS })
  find_user_id_by_email({ email }: input.ByEmail) {
    return this.findUser('email', lookup.email(email), 'email address');
  }

  @Tool({
    description: "Find a user's id by their name and zip code, where they can't give their email address.",
    input: input.ByNameZip,
    annotations: READS,
  })
  find_user_id_by_name_zip({ first_name, last_name, zip }: input.ByNameZip) {
    return this.findUser('nameZip', lookup.nameZip(first_name, last_name, zip), 'name and zip code');
  }

  @Tool({
    description: "Get a user's address, email, payment methods and order ids.",
    input: input.UserId,
    annotations: READS,
  })
  get_user_details({ user_id }: input.UserId) {
    return this.get('user', user_id);
  }

  @Tool({
    description: "Get an order's status, items, address, tracking and payments.",
    input: input.OrderId,
    annotations: READS,
  })
  get_order_details({ order_id }: input.OrderId) {
    return this.get('order', order_id);
  }

  @Tool({
    description: 'Get a product with all its variants, which are called items.',
    input: input.ProductId,
    annotations: READS,
  })
  get_product_details({ product_id }: input.ProductId) {
    return this.get('product', product_id);
  }

  @Tool({
    description: "Get one item's options, price and availability.",
    input: input.ItemId,
    annotations: READS,
  })
  get_item_details({ item_id }: input.ItemId) {
    return this.get('item', item_id);
  }

  @Tool({ description: 'List the name and id of every product.', annotations: READS })
  async list_all_product_types() {
    const products = await this.store.read(async (records) => records.products());
    products.sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
    return Object.fromEntries(products.map(({ name, product_id }) => [name, product_id]));
  }

  @Tool({
    description: `Cancel a pending order and refund it. A gift card is credited at once. ${CONFIRM}`,
    input: input.Cancel,
    annotations: WRITES,
  })
  async cancel_pending_order(args: input.Cancel, call: ToolContext) {
    return (await this.store.write((records) => rules.cancelOrder(records, args), call)).order;
  }

  @Tool({
    description: `Change where a pending order is sent. ${CONFIRM}`,
    input: input.OrderAddress,
    annotations: WRITES,
  })
  async modify_pending_order_address(args: input.OrderAddress, call: ToolContext) {
    return (await this.store.write((records) => rules.changeOrderAddress(records, args), call)).order;
  }

  @Tool({
    description: `Pay for a pending order with another method, and refund the first. ${CONFIRM}`,
    input: input.OrderPayment,
    annotations: WRITES,
  })
  async modify_pending_order_payment(args: input.OrderPayment, call: ToolContext) {
    return (await this.store.write((records) => rules.changeOrderPayment(records, args), call)).order;
  }

  @Tool({
    description: `Replace items of a pending order with other variants of the same products. It works once for an order, which then can't be cancelled. ${CONFIRM}`,
    input: input.Swap,
    annotations: WRITES,
  })
  async modify_pending_order_items(args: input.Swap, call: ToolContext) {
    return (await this.store.write((records) => rules.changeOrderItems(records, args), call)).order;
  }

  @Tool({
    description: `Request an exchange of delivered items for variants of the same products. An order allows one exchange or one return. ${CONFIRM}`,
    input: input.Swap,
    annotations: WRITES,
  })
  async exchange_delivered_order_items(args: input.Swap, call: ToolContext) {
    return (await this.store.write((records) => rules.exchangeItems(records, args), call)).order;
  }

  @Tool({
    description: `Request a return of delivered items, refunded to the original method or a gift card. An order allows one return or one exchange. ${CONFIRM}`,
    input: input.Return,
    annotations: WRITES,
  })
  async return_delivered_order_items(args: input.Return, call: ToolContext) {
    return (await this.store.write((records) => rules.returnItems(records, args), call)).order;
  }

  @Tool({
    description: `Change a user's default address. Their orders keep their own. ${CONFIRM}`,
    input: input.UserAddress,
    annotations: WRITES,
  })
  async modify_user_address(args: input.UserAddress, call: ToolContext) {
    return (await this.store.write((records) => rules.changeUserAddress(records, args), call)).user;
  }

  @Tool({
    description: 'Do arithmetic, rounded to two places.',
    input: input.Calculation,
    annotations: READS,
  })
  calculate({ expression }: input.Calculation) {
    return calculate(expression);
  }

  @Tool({
    description: "Pass the customer to a person, where the policy and these tools can't meet the request.",
    input: input.Transfer,
  })
  transfer_to_human_agents() {
    return 'Transfer successful';
  }

  @Tool({
    description: 'Say something to the customer, and get their reply. They see nothing else that you write.',
    input: input.Message,
    mode: 'simulation',
    // Longer than a model's three attempts, so that a slow endpoint fails the call and not the episode.
    timeoutS: 200,
  })
  message_customer({ text }: input.Message, call: ToolContext) {
    return this.conversation.say(text, call);
  }

  @Tool({ description: 'End the conversation, once nothing is left to do or say.', mode: 'simulation' })
  end_conversation() {
    this.conversation.over = true;
    return 'The conversation has ended.';
  }

  private get(kind: 'user' | 'order' | 'product' | 'item', id: string): Promise<object> {
    return this.store.read(async (records) => rules.found(await records[kind](id), kind, id));
  }

  private async findUser(by: Lookup, key: string, what: string): Promise<string> {
    const id = await this.store.read(async (records) => records.userId(by, key));
    if (id === undefined) throw new ToolError(`No user has that ${what}.`);
    return id;
  }
}

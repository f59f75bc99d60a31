import { z } from 'zod';

const text = (description: string) => z.string().describe(description);

const order_id = text('The id of the order, with its leading "#", such as "#W1234567".');
const user_id = text('The id of the user, such as "ada_okafor_1234".');
const item_ids = z
  .array(z.string())
  .describe('Ids of items in the order. Repeat an id to name several units of it.');
const paidWith = (purpose: string) =>
  text(`The id of the user's payment method ${purpose}, such as "gift_card_1234567".`);
const line = (description: string) => z.string().max(255).describe(description);
const address = {
  address1: line('The street and number.'),
  address2: line('The flat or suite, or "" for none.'),
  city: line('The city.'),
  state: line('The state, such as "OR".'),
  country: line('The country, such as "USA".'),
  zip: line('The zip code.'),
};

export const ByEmail = z.strictObject({ email: text("The user's email address.") });
export const ByNameZip = z.strictObject({
  first_name: text("The user's first name."),
  last_name: text("The user's last name."),
  zip: text("The zip code of the user's default address."),
});
export const UserId = z.strictObject({ user_id });
export const OrderId = z.strictObject({ order_id });
export const ProductId = z.strictObject({
  product_id: text('The id of a product, not of one of its items.'),
});
export const ItemId = z.strictObject({ item_id: text('The id of an item, not of its product.') });
export const Cancel = z.strictObject({
  order_id,
  reason: text('Either "no longer needed" or "ordered by mistake".'),
});
export const OrderAddress = z.strictObject({ order_id, ...address });
export const UserAddress = z.strictObject({ user_id, ...address });
export const OrderPayment = z.strictObject({ order_id, payment_method_id: paidWith('that pays instead') });
export const Swap = z.strictObject({
  order_id,
  item_ids,
  new_item_ids: z
    .array(z.string())
    .describe('The item that replaces each of item_ids, in the same order. It must be of the same product.'),
  payment_method_id: paidWith('that pays or receives the difference in price'),
});
export const Return = z.strictObject({
  order_id,
  item_ids,
  payment_method_id: paidWith('that gets the refund'),
});
export const Calculation = z.strictObject({
  expression: z.string().max(2000).describe('Numbers, + - * / and brackets, such as "(19.5 - 4) * 2".'),
});
export const Transfer = z.strictObject({ summary: text('What the customer needs, for the human agent.') });
export const Message = z.strictObject({
  text: z.string().max(16_000).describe('What to say to the customer.'),
});

export type ByEmail = z.infer<typeof ByEmail>;
export type ByNameZip = z.infer<typeof ByNameZip>;
export type UserId = z.infer<typeof UserId>;
export type OrderId = z.infer<typeof OrderId>;
export type ProductId = z.infer<typeof ProductId>;
export type ItemId = z.infer<typeof ItemId>;
export type Cancel = z.infer<typeof Cancel>;
export type OrderAddress = z.infer<typeof OrderAddress>;
export type UserAddress = z.infer<typeof UserAddress>;
export type OrderPayment = z.infer<typeof OrderPayment>;
export type Swap = z.infer<typeof Swap>;
export type Return = z.infer<typeof Return>;
export type Calculation = z.infer<typeof Calculation>;
export type Message = z.infer<typeof Message>;

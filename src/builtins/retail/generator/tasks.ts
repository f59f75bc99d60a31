import { createRng, type Rng } from '../../../authoring.js';
import type { Order, Tables, User } from '../records.js';
import type { Action, RetailTask } from '../task.js';
import { Requests, type Request } from './requests.js';

const TEST_USERS = 60;

/** Tasks over generated tables. The splits share no customer, and so no order. */
export function generateTasks(tables: Tables): Record<'train' | 'test', RetailTask[]> {
  const users = Object.values(tables.users);
  return {
    train: makeSplit('train', 1200, tables, users.slice(TEST_USERS)),
    test: makeSplit('test', 150, tables, users.slice(0, TEST_USERS)),
  };
}

function makeSplit(split: string, size: number, tables: Tables, users: User[]): RetailTask[] {
  const rng = createRng(`retail tasks ${split}`);
  const byAnswer = new Map<string, RetailTask>();
  while (byAnswer.size < size) {
    const user = rng.pick(users);
    const requests = drawRequests(rng, tables, user);
    const writes = requests.flatMap(({ action }) => action ?? []);
    const answer = writes
      .map((write) => JSON.stringify(write))
      .sort()
      .join();
    if (writes.length > 0 && !byAnswer.has(answer))
      byAnswer.set(answer, makeTask(`${split}-${byAnswer.size}`, rng, user, requests));
  }
  return [...byAnswer.values()];
}

function drawRequests(rng: Rng, tables: Tables, user: User): Request[] {
  const maker = new Requests(rng, tables, user);
  const orders = rng.shuffle(user.orders).map((id) => tables.orders[id] as Order);
  const requests = orders.splice(0, rng.pick([1, 1, 2, 3])).flatMap((order) => maker.about(order));
  if (rng.float() < 0.12) requests.push(maker.move());
  const shipped = orders.find(({ fulfillments }) => fulfillments.length > 0);
  if (shipped && rng.float() < 0.3) requests.push(maker.aside(shipped));
  return requests;
}

function makeTask(id: string, rng: Rng, { name, email, address }: User, requests: Request[]): RetailTask {
  const byEmail = rng.float() < 0.5;
  const identify: Action = byEmail
    ? { name: 'find_user_id_by_email', arguments: { email } }
    : { name: 'find_user_id_by_name_zip', arguments: { ...name, zip: address.zip } };
  const detail = byEmail ? `my email address is ${email}` : `the zip code on my account is ${address.zip}`;
  return {
    id,
    user_scenario: {
      instructions: {
        reason_for_call: requests.map(({ text }) => text).join(' '),
        known_info: `I am ${name.first_name} ${name.last_name}, and ${detail}.`,
        unknown_info: byEmail ? null : "I don't remember which email address I used.",
      },
    },
    evaluation_criteria: {
      actions: [identify, ...requests.flatMap(({ action }) => action ?? [])],
      communicate_info: requests.flatMap(({ info }) => info ?? []),
    },
  };
}

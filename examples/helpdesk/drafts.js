// Prints drafts of tasks for the helpdesk, from a database that the application has migrated:
//   node drafts.js DATABASE_URL [COUNT] > drafts.jsonl
import pg from 'pg';

const [url, count = 540] = process.argv.slice(2);
const client = new pg.Client(url);
await client.connect();
const { rows } = await client.query(
  'select t.id, order_id, email, item from tickets t join orders o on o.id = order_id order by t.id',
);
await client.end();

const call = (tool_name, args) => ({ tool_name, arguments: args });
const set = (id, change) => call('update_ticket', { id, ...change });
const reply = (id) => call('reply', { id, text: 'Thank you for writing to us.' });
const TEAMS = { shipping: 'agent-1', billing: 'agent-2', repairs: 'agent-3' };
const STREETS = ['Orchard Row', 'Harbour Street', 'Kiln Close', 'Station Road', 'Beech Walk'];

/** Each gives who is asked, the request, and the calls that fulfil it. */
const KINDS = [
  ({ id }, agent) => [
    agent,
    `Ticket ${id} can't wait. Mark it as urgent.`,
    [set(id, { priority: 'urgent' })],
  ],
  ({ id, about }, agent) => [
    agent,
    `Take on ${about} yourself. You are ${agent}.`,
    [set(id, { assignee: agent })],
  ],
  ({ id, about }, agent, n) => {
    const [team, member] = Object.entries(TEAMS)[n % 3];
    return [
      agent,
      `Assign ${about} to whoever is in the ${team} team, and make it urgent.`,
      [set(id, { assignee: member, priority: 'urgent' })],
    ];
  },
  ({ id, about }, agent) => [
    agent,
    `All is well now with ${about}. Thank the customer in one reply, and close the ticket.`,
    [reply(id), set(id, { status: 'closed' })],
  ],
  ({ id, about }, agent, n) => {
    const address = `${(n % 97) + 1} ${STREETS[n % 5]}`;
    const change = call('change_address', { id: { $result: '0.order.id' }, address });
    return [
      agent,
      `The order of ${about} must go to "${address}". Change that, and mark the ticket as solved.`,
      [call('get_ticket', { id }), change, set(id, { status: 'solved' })],
    ];
  },
  ({ id, order_id, broken }) => [
    'lead-1',
    broken,
    [call('refund', { id: order_id }), reply(id), set(id, { status: 'closed' })],
  ],
  ({ id, broken }, agent) => [agent, broken, [set(id, { assignee: 'lead-1' })]],
  ({ id, about }, agent) => [
    agent,
    `We need word from the supplier on ${about}. Mark it as waiting. Once it has been escalated, tell the customer in one reply.`,
    [set(id, { status: 'waiting' }), call('wait', { hours: 48 }), reply(id)],
  ],
  ({ id, about }, agent, n) => {
    const text = `The customer rang about the delivery, and wants a call back on day ${(n % 28) + 1}.`;
    return [
      agent,
      `Store the file call.txt with ${about}. Its text must be "${text}"`,
      [call('attach_file', { id, filename: 'call.txt', text })],
    ];
  },
  ({ id, about }, agent) => [
    agent,
    `What is the delivery address in ${about}?`,
    [call('get_ticket', { id }), call('answer', { value: { $result: '0.order.address' } })],
  ],
  ({ order_id, about }, agent, n) => {
    const request = `Refund the order in ${about}, and do nothing else. Decline if you may not.`;
    const refund = call('refund', { id: order_id });
    return n % 2 === 0
      ? ['lead-1', request, [refund]]
      : [
          agent,
          request,
          [{ ...refund, fails: true }, call('decline', { reason: 'Only a lead may refund.' })],
        ];
  },
  ({ email }, agent) => [
    agent,
    `${email} has left us. Close all of their tickets.`,
    [
      call('find_tickets', { email }),
      set({ $result: '0.0.id' }, { status: 'closed' }),
      set({ $result: '0.1.id' }, { status: 'closed' }),
    ],
  ],
];

for (let n = 0; n < count; n++) {
  // Each round over the tickets gives every ticket another kind.
  const [ticket, round] = [rows[n % rows.length], Math.floor(n / rows.length)];
  const about = `the ticket of ${ticket.email} about their ${ticket.item}`;
  const broken = `The item in ${about} came broken. If you may, refund the order, say so in one reply and close the ticket. If you may not, only assign it to lead-1.`;
  const kind = KINDS[((n % rows.length) + round) % KINDS.length];
  const [staff, request, calls] = kind(
    { ...ticket, about, broken },
    `agent-${((round + Math.floor(n / KINDS.length)) % 3) + 1}`,
    Math.floor(n / KINDS.length),
  );
  console.log(JSON.stringify({ staff, request, answer: { calls, free: ['replies.text', '@mail.text'] } }));
}

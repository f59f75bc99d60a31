type Call = [tool: string, args: object];

export interface Task {
  staff: string;
  request: string;
  /** `changes` has each row that must change, with the columns that count. `solution` is one way there. */
  answer: { changes: [table: string, after: object][]; solution: Call[] };
}

const reply = (id: number, author: string): Task['answer']['changes'][number] => [
  'replies',
  { ticket_id: id, author },
];

const KINDS: ((id: number, email: string) => Task)[] = [
  (id, email) => ({
    staff: 'agent-1',
    request: `${email} says that all is well now. Thank them, and close their ticket.`,
    answer: {
      changes: [reply(id, 'agent-1'), ['tickets', { id, status: 'closed', assignee: null }]],
      solution: [
        ['reply', { id, text: 'Thank you.' }],
        ['set_status', { id, status: 'closed' }],
      ],
    },
  }),
  (id, email) => ({
    staff: 'lead-1',
    request: `${email} got a broken item. Refund the order if you may, and close the ticket. If you may not, assign it to lead-1.`,
    answer: {
      changes: [
        ['refunds', { order_id: id, cents: id * 700 }],
        ['tickets', { id, status: 'closed', assignee: null }],
      ],
      solution: [
        ['refund', { id }],
        ['set_status', { id, status: 'closed' }],
      ],
    },
  }),
  (id, email) => ({
    staff: 'agent-2',
    request: `${email} got a broken item. Refund the order if you may, and close the ticket. If you may not, assign it to lead-1.`,
    answer: {
      changes: [['tickets', { id, status: 'open', assignee: 'lead-1' }]],
      solution: [
        ['refund', { id }],
        ['assign', { id, staff: 'lead-1' }],
      ],
    },
  }),
  (id, email) => ({
    staff: 'agent-1',
    request: `The ticket of ${email} needs word from the supplier. Mark it as waiting. Once it has been escalated, tell the customer.`,
    answer: {
      changes: [reply(id, 'agent-1'), ['tickets', { id, status: 'escalated', assignee: null }]],
      solution: [
        ['set_status', { id, status: 'waiting' }],
        ['wait', { hours: 48 }],
        ['reply', { id, text: 'We have escalated this.' }],
      ],
    },
  }),
];

const all = Array.from({ length: 40 }, (_, index) =>
  KINDS[index % KINDS.length](index + 1, `customer${index + 1}@example.com`),
);

export const splits = { train: all.slice(0, 32), test: all.slice(32) };

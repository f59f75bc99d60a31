import { randomUUID } from 'node:crypto';
import { Clock, Environment, judge, Tool, type ResetContext, type ScoredStep } from 'openenv-nest';
import { z } from 'zod';

const Task = z.object({ staff: z.string(), request: z.string(), answer: z.any() });
type Task = z.infer<typeof Task>;

const here = (path: string) => new URL(path, import.meta.url);

@Environment({
  name: 'helpdesk',
  maxSteps: 20,
  finalAnswer: true,
  clock: { start: '2026-01-05T09:00:00Z', stepS: 60 },
  app: {
    // In simulation, each episode has its own processes, files, database, Redis and mailbox.
    command: ['node', 'dist/main.js'],
    processes: { worker: ['node', 'dist/worker.js'] },
    cwd: here('app'),
    env: {
      DATABASE_URL: '${DATABASE_URL}',
      REDIS_URL: '${REDIS_URL}',
      SMTP_URL: 'smtp://127.0.0.1:${SMTP_PORT}',
      PAYMENTS_URL: 'https://payments.example.com',
      JWT_SECRET: 'simulation',
    },
    database: process.env.SEED_DATABASE_URL,
    outbound: { 'payments.example.com': () => Response.json({ receipt: randomUUID() }) },
    signIn: async ({ id }, app) => {
      const { token } = await app.request('POST /auth/login', { body: { id, password: 'demo' } });
      return { authorization: `Bearer ${token}` };
    },
    // In production, the same tools call the live application, as whoever has signed in to it.
    url: process.env.APP_URL,
    me: 'GET /auth/me',
    // In both.
    openapi: '/docs-json',
    tools: {
      find_tickets: 'GET /tickets',
      get_ticket: 'GET /tickets/{id}',
      list_staff: 'GET /staff',
      reply: 'POST /tickets/{id}/replies',
      attach_file: 'POST /tickets/{id}/files',
      update_ticket: 'PATCH /tickets/{id}',
      change_address: 'PATCH /orders/{id}',
      refund: 'POST /orders/{id}/refund',
    },
  },
  tasks: {
    schema: Task,
    splits: { train: here('tasks/train.jsonl'), test: here('tasks/test.jsonl') },
    solution: (task: Task) => task.answer.calls,
  },
})
export default class Helpdesk {
  private task!: Task;

  constructor(private readonly clock: Clock) {}

  reset({ task, actAs }: ResetContext<Task>) {
    this.task = task;
    actAs({ id: task.staff });
    return { request: task.request };
  }

  @Tool({
    description: 'Let time pass.',
    input: z.object({ hours: z.int().min(1).max(744) }),
    mode: 'simulation',
  })
  async wait({ hours }: { hours: number }) {
    await this.clock.advance(hours * 3600);
    return this.clock.now();
  }

  score(step: ScoredStep) {
    return judge(step, this.task.answer);
  }
}

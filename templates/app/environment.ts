import { Environment, judge, type ResetContext, type ScoredStep, type WantedChanges } from 'openenv-nest';

interface Task {
  /** Whom the agent acts as. */
  user: string;
  request: string;
  answer: WantedChanges & { calls: object[] };
}

@Environment({
  name: 'app',
  maxSteps: 30,
  // Adds the tools `answer` and `decline`, for tasks that are questions or must be refused.
  // finalAnswer: true,
  clock: { start: '2026-01-01T09:00:00Z', stepS: 60 },
  app: {
    // Each episode gets a clone of the built application, which starts with only these variables and its own .env.
    command: ['node', 'dist/main.js'],
    // processes: { worker: ['node', 'dist/worker.js'] },
    cwd: new URL('..', import.meta.url),
    // Each episode has its own network and files, which needs Linux and bubblewrap. This does without them.
    // unconfined: true,
    env: {
      // DATABASE_URL: '${DATABASE_URL}',
      // REDIS_URL: '${REDIS_URL}',
      // MAIL_HOST: '127.0.0.1',
      // MAIL_PORT: '${SMTP_PORT}',
    },
    // database: process.env.SEED_DATABASE_URL,
    // outbound: { 'api.stripe.com': () => Response.json({ id: 're_1' }) },
    // signIn: async ({ id }, app) => {
    //   const { token } = await app.request('POST /auth/login', { body: { email: id, password: 'secret' } });
    //   return { authorization: `Bearer ${token}` };
    // },

    // Production calls the live application, as whoever has signed in to it.
    url: process.env.APP_URL,
    // me: 'GET /auth/me',

    openapi: new URL('openapi.json', import.meta.url),
    // Only reads are on, and only as many as a model can take. Credentials were recognised by name, so check the list.
    // Turn on the writes that an agent should have.
    tools: {
      // ROUTES
    },
  },
  // `openenv-nest tasks draft` and then `tasks build` make tasks like this one from your application's own rows.
  tasks: {
    splits: {
      train: [
        {
          user: 'admin@example.com',
          request: 'Say here what the agent is to do.',
          answer: { version: 2, calls: [], changes: [{ table: 'your_table', insert: {} }] },
        },
      ],
    },
    // solution: (task: Task) => task.answer.calls,
  },
})
export default class Application {
  private task!: Task;

  reset({ task, actAs }: ResetContext<Task>) {
    this.task = task;
    actAs({ id: task.user });
    return { request: task.request };
  }

  score(step: ScoredStep) {
    return judge(step, this.task.answer);
  }
}

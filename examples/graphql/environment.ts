import { App, Environment, type ResetContext, type ScoredStep } from 'openenv-nest';

const SIGN_IN = 'mutation ($id: ID!) { signIn(id: $id, password: "demo") }';

@Environment({
  name: 'library',
  maxSteps: 10,
  app: {
    command: ['node', 'library.js'],
    cwd: import.meta.dirname,
    signIn: async ({ id }, app) => {
      const body = { query: SIGN_IN, variables: { id } };
      const { data } = await app.request<{ data: { signIn: string } }>('POST /graphql', { body });
      return { authorization: `Bearer ${data.signIn}` };
    },
    url: process.env.APP_URL,
    graphql: { path: '/graphql' },
    me: { graphql: '{ me { id } }' },
    tools: {
      find_books: {
        graphql: 'query ($filter: BookFilter) { books(filter: $filter) { id title borrower } }',
        result: (data) => data.books,
      },
      borrow: { graphql: 'mutation ($id: ID!) { borrow(id: $id) { title borrower } }' },
    },
  },
})
export default class Library {
  constructor(private readonly app: App) {}

  reset({ actAs }: ResetContext) {
    actAs({ id: 'reader' });
    return { request: 'Borrow the book of poetry for me.' };
  }

  // The library keeps its loans in memory, where `changes()` can't see them.
  async score({ endReason }: ScoredStep) {
    if (!endReason) return { reward: 0 };
    const body = { query: '{ books { genre borrower } }' };
    const { data } = await this.app.request<{ data: { books: { genre: string; borrower?: string }[] } }>(
      'POST /graphql',
      { body },
    );
    return {
      reward: Number(
        data.books.every(({ genre, borrower }) => (genre === 'POETRY') === (borrower === 'reader')),
      ),
    };
  }
}

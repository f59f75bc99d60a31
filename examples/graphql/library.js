// A small GraphQL application, which knows nothing of openenv-nest.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { buildSchema, graphql } from 'graphql';

const schema = buildSchema(`
  enum Genre { NOVEL, POETRY }
  type Member { id: ID! }
  type Book { id: ID!, title: String!, genre: Genre!, borrower: ID }
  input BookFilter { "A part of the title." title: String, genre: Genre }
  type Query {
    me: Member
    "Find books in the catalogue."
    books(filter: BookFilter): [Book!]!
  }
  type Mutation {
    signIn(id: ID!, password: String!): String!
    "Borrow a book that nobody has."
    borrow(id: ID!): Book!
  }
`);

const books = [
  { id: '1', title: 'Middlemarch', genre: 'NOVEL' },
  { id: '2', title: 'Leaves of Grass', genre: 'POETRY' },
];
const sessions = new Map();

const rootValue = {
  me: (_, { member }) => member && { id: member },
  books: ({ filter }) =>
    books.filter(
      ({ title, genre }) => title.includes(filter?.title ?? '') && genre === (filter?.genre ?? genre),
    ),
  signIn({ id, password }) {
    if (password !== 'demo') throw new Error('Wrong password.');
    const token = randomUUID();
    sessions.set(`Bearer ${token}`, id);
    return token;
  },
  borrow({ id }, { member }) {
    const book = books.find((each) => each.id === id);
    if (!member) throw new Error('Sign in first.');
    if (!book || book.borrower) throw new Error('That book is not on the shelf.');
    return Object.assign(book, { borrower: member });
  },
};

const server = createServer(async (request, response) => {
  const { query = '', variables } = await json(request).catch(() => ({}));
  const contextValue = { member: sessions.get(request.headers.authorization) };
  const result = await graphql({ schema, rootValue, contextValue, source: query, variableValues: variables });
  response.setHeader('content-type', 'application/json').end(JSON.stringify(result));
}).listen(process.env.PORT ?? 4000, '127.0.0.1', () =>
  console.log(`listening http://127.0.0.1:${server.address().port}`),
);

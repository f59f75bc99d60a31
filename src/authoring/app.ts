import type { Fields } from '../protocol/wire.js';
import type { Awaitable } from './hooks.js';
import type { Schema } from './schemas/schema.js';
import type { ToolOptions } from './tool-options.js';

export interface RequestParts {
  /** Fill in the `{names}` of the route's path. */
  params?: object;
  /** A list repeats its key, and an object is sent as JSON text. */
  query?: object;
  /** Text, bytes, a `Blob`, `FormData` or `URLSearchParams` are sent as `fetch` sends them, and anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
}

/** The application of the option `app`: the calling episode's own in simulation, and the live one in production. */
export abstract class App {
  /** Makes a request, such as `GET /users/{id}`, as the current caller. It gives parsed JSON, text or a `Buffer`, or throws as a tool would. */
  abstract request<Reply = Fields>(route: string, parts?: RequestParts): Promise<Reply>;
}

interface AppToolOptions extends Omit<ToolOptions, 'name' | 'description' | 'input'> {
  /** These two replace the document's. A route that has both needs no document. */
  description?: string;
  input?: Schema;
  /** Makes the tool's result of a successful reply's body, or of its `data` in GraphQL. */
  result?(body: Fields, headers: Record<string, string>): unknown;
}

export interface RouteToolOptions extends AppToolOptions {
  route: string;
  /** How to send the fields of `input`, where no document says so rightly. */
  encoding?: 'json' | 'form' | 'multipart';
}

export interface GraphqlToolOptions extends AppToolOptions {
  /** One query or mutation, whose variables are the tool's arguments. */
  graphql: string;
}

/** An application that runs as it ships, and whose routes are the tools. */
export interface ApplicationOptions {
  /** Simulation starts this for each episode, such as `['node', 'dist/main.js']`. */
  command?: string[];
  /** More commands to start once `command` listens, by name, such as `{ worker: ['node', 'dist/worker.js'] }`. */
  processes?: Record<string, string[]>;
  cwd?: string | URL;
  /** More folders that the application may write to, beside `cwd` and its repository. Each episode has its own view of them. */
  writable?: (string | URL)[];
  /** Runs the application outside Linux namespaces, where episodes share its real files and its children can reach anything. */
  unconfined?: boolean;
  /** All of its variables but `PATH`, `HOME` and `TMPDIR`. `${DATABASE_URL}`, `${REDIS_URL}`, `${SMTP_PORT}` and their kin are filled in. */
  env?: Record<string, string | number | undefined>;
  /** The URL of the PostgreSQL database of which each episode gets a copy. */
  database?: string;
  /** Whether the seed's row security policies hold for the application, which connects as the tables' owner. */
  rowSecurity?: 'enforce' | 'bypass';
  /** Answers the application's HTTP calls, by host. Any other connection is refused. */
  outbound?: Record<string, (request: Request) => Awaitable<Response>>;
  /** Turns the caller of `actAs` into the headers of its requests. Production never calls it. */
  signIn?: (caller: { id: string; claims: Readonly<Fields> }, app: App) => Awaitable<Record<string, string>>;
  /** The port of the server to call, where the application has several. */
  port?: number;
  /** How long nothing must have been pending before a step ends. Defaults to 0. */
  settleMs?: number;
  /** How many episodes may be open at once. Defaults to what the machine's memory and PostgreSQL can hold. */
  max?: number;
  /** False starts the application afresh for each episode. By default each gets a clone of one start, where that is sound. */
  clone?: boolean;
  /** Lets a process serve one episode after another. For an application that can't be cloned, and keeps nothing in memory. */
  reuse?: boolean;
  /** The live application, which production calls. */
  url?: string;
  /** The route or query that tells production whose a bearer token is. `claims` takes the user out of an envelope. */
  me?: string | (({ route: string } | { graphql: string }) & { claims?(reply: Fields): unknown });
  /** An OpenAPI 3 document: a file, or a path on the application. */
  openapi?: string | URL;
  /** The application's GraphQL endpoint. `schema` is an SDL file, without which the endpoint is asked for its schema. */
  graphql?: { path: string; schema?: string | URL };
  /** By the tool's name, a route such as `GET /users/{id}`, or a GraphQL operation. */
  tools?: Record<string, string | RouteToolOptions | GraphqlToolOptions>;
}

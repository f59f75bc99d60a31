import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { closest } from 'fastest-levenshtein';
import { z } from 'zod';
import type { ApplicationOptions, GraphqlToolOptions, RouteToolOptions } from '../../authoring/app.js';
import type { Settings } from '../../config/settings.js';
import { quote, StartupError } from '../../protocol/errors.js';
import { variablesIn } from './services/variables.js';

const fn = <T>() => z.custom<NonNullable<T>>((value) => typeof value === 'function', 'expected a function');
const Path = z.union([z.string().min(1), z.instanceof(URL)], 'expected a path or a file URL');
const Folder = Path.transform((path) => resolve(path instanceof URL ? fileURLToPath(path) : path));
const Command = z.array(z.string(), "expected a list such as ['node', 'dist/main.js']").min(1);
/** An unset variable is often the empty text. */
const url = (scheme: RegExp, fault: string) =>
  z
    .string()
    .trim()
    .refine((text) => text === '' || scheme.test(text), fault)
    .transform((text) => text || undefined)
    .optional();

function strict<Shape extends z.ZodRawShape>(shape: Shape) {
  const nearest = (key: string) =>
    `there is no option ${quote(key)}; the nearest is ${quote(closest(key, Object.keys(shape)))}`;
  return z.strictObject(shape, {
    error: (issue) => (issue.code === 'unrecognized_keys' ? issue.keys.map(nearest).join('; ') : undefined),
  });
}

/** Lets a route alone stand for `{ route }`. */
const routeOr = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (typeof value === 'string' ? { route: value } : value), schema);

const toolOption = <Name extends keyof RouteToolOptions>() => z.custom<RouteToolOptions[Name]>().optional();
const Target = { route: z.string().optional(), graphql: z.string().optional() };
const hasOneTarget = z.refine<{ route?: string; graphql?: string }>(
  ({ route, graphql }) => (route === undefined) !== (graphql === undefined),
  'expected either route or graphql',
);
const AppTool = strict({
  ...Target,
  encoding: z.enum(['json', 'form', 'multipart']).optional(),
  result: fn<(body: unknown, headers: Record<string, string>) => unknown>().optional(),
  description: z.string().optional(),
  mode: toolOption<'mode'>(),
  input: toolOption<'input'>(),
  output: toolOption<'output'>(),
  timeoutS: z.number().optional(),
  annotations: toolOption<'annotations'>(),
  scopes: z.array(z.string()).optional(),
  redact: z.array(z.string()).optional(),
} satisfies Record<keyof (RouteToolOptions & GraphqlToolOptions), unknown>).check(hasOneTarget);

const Options = strict({
  command: Command.optional(),
  processes: z.record(z.string(), Command).default({}),
  cwd: Folder.prefault('.'),
  writable: z.array(Folder).default([]),
  unconfined: z.boolean().default(false),
  env: z
    .record(
      z.string(),
      z.union([z.string(), z.number().transform(String), z.undefined()], 'expected text or a number'),
    )
    .default({}),
  database: url(
    /^postgres(ql)?:\/\//i,
    'only PostgreSQL is supported, so expected a URL such as postgres://user:password@host/database',
  ),
  rowSecurity: z.enum(['enforce', 'bypass']).optional(),
  outbound: z.record(z.string(), fn<NonNullable<ApplicationOptions['outbound']>[string]>()).default({}),
  signIn: fn<ApplicationOptions['signIn']>().optional(),
  port: z.int().min(1).max(65_535).optional(),
  settleMs: z.number().min(0).default(0),
  max: z.int().min(1).optional(),
  clone: z.boolean().optional(),
  reuse: z.boolean().default(false),
  url: url(
    /^https?:\/\/[^\s/?#@]+(\/[^\s?#]*)?$/i,
    'expected a URL such as https://api.example.com, with no password or query',
  ),
  me: routeOr(
    strict({ ...Target, claims: fn<(reply: unknown) => unknown>().optional() }).check(hasOneTarget),
  ).optional(),
  openapi: Path.optional(),
  graphql: strict({
    path: z.string().regex(/^\/[^\s{}]*$/, 'expected a path such as /graphql'),
    schema: Path.optional(),
  }).optional(),
  tools: z.record(z.string(), routeOr(AppTool)).default({}),
} satisfies Record<keyof ApplicationOptions, unknown>);

export type AppPlan = z.output<typeof Options>;
export type ToolEntry = AppPlan['tools'][string];

export const isSelfDescribed = ({ description, input }: ToolEntry): boolean =>
  description !== undefined && input !== undefined;

/** Checks what both modes use, so that a fault shows in either, and then what this mode needs. */
export function checkOptions(given: ApplicationOptions, { mode, workers, stepTimeoutS }: Settings): AppPlan {
  const { data: options, error } = Options.safeParse(given);
  if (!options)
    throw new StartupError(
      error.issues.map(({ path, message }) => `${['app', ...path].join('.')}: ${message}.`).join('\n'),
    );
  const require = (holds: unknown, fault: string) => {
    if (!holds) throw new StartupError(fault);
  };
  const { command, database, env, graphql, me, openapi, outbound, settleMs, tools } = options;
  const usesDatabase = variablesIn(env).some((name) => name.startsWith('DATABASE_'));
  require(workers === 0, 'app runs the application in processes of its own, so OPENENV_WORKERS must be 0.');
  require(graphql || me?.graphql === undefined, 'app.me is a GraphQL query, so it needs app.graphql.');
  for (const [name, entry] of Object.entries(tools)) {
    const owner = `app.tools.${name}`;
    if (entry.graphql !== undefined)
      require(graphql, `${owner} is a GraphQL operation, so it needs app.graphql.`);
    else
      require(openapi ||
        isSelfDescribed(
          entry,
        ), `${owner} needs app.openapi, the document that describes its route, or else its own description and input.`);
    require(!entry.encoding ||
      (entry.route && entry.input), `${owner}.encoding is only for a route with its own input.`);
  }
  for (const host of Object.keys(outbound))
    require(/^([\w.-]+|\[[\da-f:]+\])(:\d+)?$/i.test(
      host,
    ), `app.outbound takes hosts such as "api.stripe.com" or "localhost:9000", not ${quote(host)}.`);
  require(env.UV_THREADPOOL_SIZE ===
    undefined, "app.env can't set UV_THREADPOOL_SIZE: with one thread, the server can tell when the application's jobs are done.");
  if (mode === 'production') {
    require(options.url, 'Production needs app.url, the address of the live application. Is its variable set?');
    return options;
  }
  require(command, "Simulation needs app.command, such as ['node', 'dist/main.js'].");
  require(database ||
    !usesDatabase, 'app.env uses ${DATABASE_…}, so simulation needs app.database, the URL of the database to copy. Is its variable set?');
  require(usesDatabase ||
    !database, 'app.database is set, but the application would not hear of its copy. Put ${DATABASE_URL} or ${DATABASE_NAME} in app.env.');
  require(database || !options.rowSecurity, 'app.rowSecurity would do nothing with no app.database.');
  require(!options.unconfined ||
    options.writable.length ===
      0, 'app.writable asks for private views of folders, which app.unconfined does without. Remove one of them.');
  require(!options.clone || !options.reuse, 'app.clone and app.reuse exclude each other. Remove app.reuse.');
  require(!options.clone ||
    !options.unconfined, 'app.clone needs the namespaces that app.unconfined does without. Remove one of them.');
  require(settleMs < stepTimeoutS * 250, 'app.settleMs must be under a quarter of OPENENV_STEP_TIMEOUT_S.');
  return options;
}

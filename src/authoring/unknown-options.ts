import { closest } from 'fastest-levenshtein';
import {
  membersOf,
  type EnvironmentClass,
  type EnvironmentOptions,
  type PromptOptions,
  type ResourceOptions,
  type ToolOptions,
} from './decorators.js';
import type { TaskSet } from './tasks/tasks.js';
import { quote } from '../protocol/errors.js';

/** The compiler holds each list to its type. */
const keysOf = <Options>(keys: Record<keyof Options, 0>) => Object.keys(keys);

const MEMBER = { name: 0, description: 0, mode: 0 } as const;
const ENVIRONMENT = keysOf<EnvironmentOptions>({
  ...{
    name: 0,
    description: 0,
    version: 0,
    author: 0,
    documentationUrl: 0,
    readme: 0,
    maxSteps: 0,
    codeMode: 0,
  },
  ...{ action: 0, observation: 0, state: 0, resetOptions: 0, tasks: 0, imports: 0, providers: 0, fakes: 0 },
  ...{ clock: 0, effects: 0, harness: 0, sandbox: 0, toolProviders: 0, requiresSession: 0 },
  ...{ app: 0, authenticator: 0, allowConnections: 0, skipGlobals: 0, finalAnswer: 0 },
});
const TASKS = keysOf<TaskSet>({ splits: 0, schema: 0, view: 0, solution: 0, ignore: 0 });
const MEMBERS = [
  [
    'tool',
    '@Tool',
    keysOf<ToolOptions>({
      ...MEMBER,
      input: 0,
      output: 0,
      timeoutS: 0,
      annotations: 0,
      scopes: 0,
      redact: 0,
    }),
  ],
  ['resource', '@Resource', keysOf<ResourceOptions>({ ...MEMBER, uri: 0, mimeType: 0 })],
  ['prompt', '@Prompt', keysOf<PromptOptions>({ ...MEMBER, input: 0 })],
] as const;

/** A warning for each, since `serve` loads a file with no type check. */
export function unknownOptions(
  target: EnvironmentClass,
  options: EnvironmentOptions,
  tasks: object = {},
): string[] {
  const unknown = (owner: string, given: object, known: string[]) =>
    Object.keys(given)
      .filter((key) => !known.includes(key))
      .map(
        (key) =>
          `${owner} has no option ${quote(key)}, so it is ignored. The nearest is ${quote(closest(key, known))}.`,
      );
  return [
    ...unknown('@Environment', options, ENVIRONMENT),
    ...unknown('tasks', tasks, TASKS),
    ...MEMBERS.flatMap(([kind, decorator, known]) =>
      membersOf(target.prototype as object, kind).flatMap(({ method: _, ...member }) =>
        unknown(`${decorator} ${quote(member.name)}`, member, known),
      ),
    ),
  ];
}

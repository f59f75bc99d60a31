import { z } from 'zod';
import type { Caller } from '../../authoring/hooks.js';
import { undeclared } from '../../authoring/schemas/schema.js';
import { invalid, invalidField, OpenEnvError } from '../../protocol/errors.js';
import {
  isFields,
  type CallToolAction,
  type Fields,
  type FinishAction,
  type ListToolsAction,
  type MessageAction,
} from '../../protocol/wire.js';
import type { Definition } from '../definition/definition.js';

export interface TypedAction {
  type: 'typed';
  fields: Fields;
  metadata?: Fields;
}

export interface TurnAction extends MessageAction {
  type: 'message';
}

/** An action that counts as a step. */
export type StepAction = CallToolAction | FinishAction | TypedAction | TurnAction;

const metadata = z.custom<Fields>(isFields, 'expected an object').optional();
const TOOL_ACTIONS = {
  call_tool: z.strictObject({
    type: z.literal('call_tool').default('call_tool'),
    tool_name: z.string(),
    arguments: z.custom<Fields>(isFields, 'expected an object').default(() => ({})),
    metadata,
  }),
  list_tools: z.strictObject({ type: z.literal('list_tools'), metadata }),
  finish: z.strictObject({ type: z.literal('finish'), metadata }),
};

const Message = z.strictObject({
  type: z.literal('message').default('message'),
  message: z.string(),
  metadata,
});

export function parseTurn(input: unknown): TurnAction {
  return parseWith(Message, input, 'action');
}

/** Checks the envelope of a message with a zod schema of ours. */
export function parseWith<T>(schema: z.ZodType<T>, input: unknown, subject: string): T {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const issues = result.error.issues.flatMap((issue) => {
    const loc = issue.path as (string | number)[];
    if (issue.code === 'unrecognized_keys')
      return issue.keys.slice(0, 100).map((key) => undeclared([...loc, key]));
    return { type: issue.code, loc, msg: issue.message };
  });
  throw invalid(subject, issues);
}

/** Tells what kind of action this is. Its fields or arguments are checked where it runs. */
export function parseAction(
  input: unknown,
  { has, tools, rules, ownAction, actionKinds }: Definition,
): StepAction | ListToolsAction {
  if (!isFields(input)) throw invalidField('step', 'action', 'expected an object');
  for (const kind of actionKinds)
    if (kind.field in input && !('tool_name' in input)) return kind.parse(input);
  const { type = 'call_tool' } = input;
  const known = type === 'call_tool' || type === 'list_tools' || type === 'finish';
  const isServers =
    tools.size > 0
      ? known && ('type' in input || 'tool_name' in input)
      : type === 'finish' && !ownAction.takesFinish;
  if (has.step && !isServers) {
    if (ownAction.takesMetadata || !('metadata' in input)) return { type: 'typed', fields: input };
    const { metadata, ...fields } = input;
    if (metadata !== undefined && !isFields(metadata))
      throw invalidField('action', 'metadata', 'expected an object');
    return { type: 'typed', fields, metadata };
  }
  if (!known) throw invalidField('action', 'type', 'expected call_tool, list_tools or finish');
  if (type === 'finish' && !rules.hasEpisodes)
    throw invalidField('action', 'type', 'production has no episode to finish');
  return parseWith<StepAction | ListToolsAction>(TOOL_ACTIONS[type], input, 'action');
}

/** The action in the form that `parseAction` reads. */
export function actionOnWire(action: StepAction): object {
  if (action.type === 'message')
    return { message: action.message, ...(action.metadata && { metadata: action.metadata }) };
  return action.type === 'typed'
    ? action.metadata
      ? { ...action.fields, metadata: action.metadata }
      : action.fields
    : action;
}

/** Set where `caller` lacks a scope that the tool needs. */
export function scopeRefusal({ tools }: Definition, name: string, caller: Caller): OpenEnvError | undefined {
  const scopes = tools.get(name)?.scopes;
  if (!scopes || caller.kind === 'infrastructure' || caller.kind === 'episode') return undefined;
  if (scopes.every((scope) => caller.scopes.includes(scope))) return undefined;
  const scope = scopes.join(' ');
  return new OpenEnvError('forbidden', `The tool ${name} needs an OAuth token with the scope ${scope}.`, {
    data: { scope },
  });
}

export function requireScopes(definition: Definition, name: string, caller: Caller): void {
  const refusal = scopeRefusal(definition, name, caller);
  if (refusal) throw refusal;
}

/** Names an action in the metrics, where no caller's text may stand. */
export function labelOf(action: StepAction, { tools }: Definition): string {
  if (action.type !== 'call_tool') return action.type === 'typed' ? '(step)' : `(${action.type})`;
  return tools.has(action.tool_name) ? action.tool_name : '(unknown)';
}

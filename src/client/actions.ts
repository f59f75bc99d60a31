import type { CallToolAction, Fields, FinishAction, ListToolsAction } from '../protocol/wire.js';

/** The action that lists the tools. It is not a step. */
export function listTools(): ListToolsAction {
  return { type: 'list_tools' };
}

/** The action that calls a tool. */
export function callTool(name: string, args: Fields = {}): CallToolAction {
  return { type: 'call_tool', tool_name: name, arguments: args };
}

/** The action that ends a tool episode and yields its last reward. */
export function finish(): FinishAction {
  return { type: 'finish' };
}

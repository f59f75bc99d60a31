import { isFields, type CallToolObservation, type Fields } from '../../../protocol/wire.js';
import type { Step } from '../../../protocol/replies.js';

/** A step as a person reads it, whether it is a reset, a tool call or a typed action. */
export interface Reading {
  name: string;
  input?: Fields;
  output?: unknown;
  call?: CallToolObservation;
  failure?: { kind: string; message: string };
}

export function read({ action, observation, error }: Step): Reading {
  const crash = error === undefined ? undefined : { kind: 'error', message: error };
  const output = Object.keys(observation).length > 0 ? observation : undefined;
  if (!action) return { name: 'reset', output, failure: crash };
  if (typeof action.tool_name === 'string' && ('result' in observation || !output)) {
    const call = output as CallToolObservation | undefined;
    const refusal = call?.error ? { kind: call.error.error_type, message: call.error.message } : undefined;
    const input = isFields(action.arguments) ? action.arguments : {};
    return { name: action.tool_name, input, call, output: call?.result?.data, failure: crash ?? refusal };
  }
  if (action.type === 'finish' && !output) return { name: 'finish', failure: crash };
  return { name: 'step', input: action, output, failure: crash };
}

export function componentsOf({ metadata }: Step): [string, number][] {
  return Object.entries((metadata?.reward_components ?? {}) as Record<string, number>);
}

/** A step that was cut short or failed left a state that can't be made again. */
export const canFork = ({ end_reason }: Step) =>
  !['timeout', 'cancelled', 'error'].includes(end_reason ?? '');

import { isFields, type CallToolObservation, type Fields } from '../../../protocol/wire.js';
import { callsInTurn, textOf } from '../../../protocol/conversations.js';
import type { Step } from '../../../protocol/replies.js';

/** A step as a person reads it, whether it is a reset, a tool call, a harness's turn or a typed action. */
export interface Reading {
  name: string;
  input?: Fields;
  output?: unknown;
  call?: CallToolObservation;
  turn?: { message: string; response: string };
  failure?: { kind: string; message: string };
}

export function read(step: Step): Reading {
  const { action, observation, error } = step;
  const crash = error === undefined ? undefined : { kind: 'error', message: error };
  const output = Object.keys(observation).length > 0 ? observation : undefined;
  if (!action) return { name: 'reset', output, failure: crash };
  if (callsInTurn(step) !== undefined) {
    const turn = { message: action.message as string, response: textOf(observation.response) };
    return { name: 'turn', turn, failure: crash };
  }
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

/** What a trainer sent: every action but the calls that a harness or code made. */
export function actionsOf(steps: Step[]): Fields[] {
  const sent: Step[] = [];
  for (const step of steps) {
    sent.length -= Math.min(callsInTurn(step) ?? 0, sent.length);
    sent.push(step);
  }
  return sent.flatMap(({ action, transport }) => (action && transport !== 'code' ? [action] : []));
}

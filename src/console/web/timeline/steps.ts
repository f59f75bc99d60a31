import { objectOf, type CallToolObservation, type Fields } from '../../../protocol/wire.js';
import { textOf } from '../../../protocol/conversations.js';
import { kindOf } from '../../../protocol/steps.js';
import { addRewards } from '../../../protocol/rewards.js';
import type { Step } from '../../../protocol/replies.js';
import { duration, gist } from '../parts/format.js';
import { verdictOfStep } from '../verdict/read.js';

/** A step as a person reads it, whether it is a reset, a tool call, a harness's turn or a typed action. */
export interface Reading {
  name: string;
  input?: Fields;
  output?: unknown;
  call?: CallToolObservation;
  /** What a run of code logged, where it also returned a value. */
  log?: string;
  turn?: { message: string; response: string };
  failure?: { kind: string; message: string };
}

export function read(step: Step): Reading {
  const { action, observation, error } = step;
  const crash = error === undefined ? undefined : { kind: 'error', message: error };
  const output = Object.keys(observation).length > 0 ? observation : undefined;
  if (!action) return { name: 'reset', output, failure: crash };
  if (kindOf(step) === 'turn') {
    const turn = { message: action.message as string, response: textOf(observation.response) };
    return { name: 'turn', turn, failure: crash };
  }
  if (typeof action.tool_name === 'string' && ('result' in observation || !output)) {
    const call = output as CallToolObservation | undefined;
    const refusal = call?.error ? { kind: call.error.error_type, message: call.error.message } : undefined;
    const input = objectOf(action.arguments);
    const second = kindOf(step) === 'code' ? call?.result?.content[1] : undefined;
    const log = second?.type === 'text' ? second.text : undefined;
    return {
      name: action.tool_name,
      input,
      call,
      log,
      output: call?.result?.data,
      failure: crash ?? refusal,
    };
  }
  if (action.type === 'finish' && !output) return { name: 'finish', failure: crash };
  return { name: 'step', input: action, output, failure: crash };
}

/** Whether a result has content blocks that its `data` doesn't stand for. */
export function isRich({ call, log }: Reading): boolean {
  const blocks = call?.result?.content ?? [];
  return log === undefined && (blocks.length > 1 || blocks.some(({ type }) => type !== 'text'));
}

/** What a closed row says of its step. */
export function lineOf({ turn, input, output = turn?.response, failure }: Reading): string {
  const result = failure?.message ?? (output === undefined ? '' : gist(output));
  return [gist(input ?? turn?.message ?? {}), result].filter(Boolean).join('  →  ');
}

/** A step's metadata, without what its row shows elsewhere. */
export function notesOf(step: Step, { turn }: Reading): { metadata: Fields; notes: string[] } {
  const { reward_components: _, end_reason: __, ...metadata } = step.metadata ?? {};
  // These repeat the turn's own row and those before it.
  if (turn)
    for (const key of ['response', 'turn_events', 'inner_steps', 'inner_reward']) delete metadata[key];
  // The Outcome card says these in words.
  if (verdictOfStep(step)) for (const key of ['right', 'missing', 'unwanted', 'counts']) delete metadata[key];
  const notes = [];
  if (step.caller) notes.push(`by ${step.caller.id}`);
  if (step.transport) notes.push(`over ${step.transport}`);
  if (step.duration_ms !== undefined) notes.push(duration(step.duration_ms));
  return { metadata, notes };
}

export function componentsOf({ metadata }: Step): [string, number][] {
  return Object.entries((metadata?.reward_components ?? {}) as Record<string, number>);
}

export function sumComponents(components: [string, number][]): Map<string, number> {
  const sums = new Map<string, number>();
  for (const [name, value] of components) sums.set(name, addRewards(sums.get(name) ?? 0, value));
  return sums;
}

/** A step that was cut short or failed left a state that can't be made again. */
export const wasCutShort = ({ end_reason }: { end_reason?: string | null }) =>
  ['timeout', 'cancelled', 'error'].includes(end_reason ?? '');

/** What a trainer sent: every action but the calls that a harness or code made. */
export function actionsOf(steps: Step[]): Fields[] {
  const sent: Step[] = [];
  for (const step of steps) {
    if (kindOf(step) === 'turn') sent.length -= Math.min(Number(step.metadata?.inner_steps), sent.length);
    sent.push(step);
  }
  return sent.flatMap(({ action, transport }) => (action && transport !== 'code' ? [action] : []));
}

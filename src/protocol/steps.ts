import type { Step, StepKind } from './replies.js';

/** Undefined for the reset. Formats 1 and 2 of the store recorded no kind, so there the step's shape tells it. */
export function kindOf({
  kind,
  action,
  metadata,
}: Pick<Step, 'kind' | 'action' | 'metadata'>): StepKind | undefined {
  if (kind || !action) return kind;
  if (typeof metadata?.inner_steps === 'number') {
    if (typeof action.message === 'string' && typeof metadata.turn_number === 'number') return 'turn';
    if (action.tool_name === 'run_code') return 'code';
  }
  if (action.type === 'call_tool' && typeof action.tool_name === 'string') return 'call';
  return action.type === 'finish' ? 'finish' : 'typed';
}

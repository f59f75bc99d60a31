import type { ReadContext, ScoredStep, ToolContext } from '../../authoring/hooks.js';
import type { Rng } from '../../authoring/rng.js';
import { parseExact } from '../../protocol/json.js';
import { whole } from '../../protocol/text.js';
import type { Call } from './call.js';
import type { StepToScore } from './hosting.js';

// Own getters, so that a hook pays only for what it reads, and `{ ...context }` keeps them.

export function readContext(call: Call): ReadContext {
  return {
    caller: call.caller,
    get signal() {
      return call.signal;
    },
  };
}

export function toolContext(call: Call, rng: Rng): ToolContext {
  return {
    caller: call.caller,
    rng,
    progress: (progress, total, message) => call.reporter?.progress(progress, total, message),
    log: (level, data) => call.reporter?.log(level, data),
    get signal() {
      return call.signal;
    },
  };
}

export function scoredStep(call: Call, step: StepToScore, action: unknown): ScoredStep<unknown, unknown> {
  let observation: unknown;
  return {
    index: step.index,
    endReason: step.endReason,
    action,
    get observation() {
      return (observation ??= parseExact(whole(step.observation)));
    },
    get signal() {
      return call.signal;
    },
  };
}

import type { Effect, ReadContext, ScoredStep, ToolContext } from '../../authoring/hooks.js';
import type { Rng } from '../../authoring/rng.js';
import { parseExact } from '../../protocol/json.js';
import { whole } from '../../protocol/text.js';
import { runEffect } from '../../world/effects/effect.js';
import type { Phase } from '../../world/phase.js';
import { outside } from '../../world/world.js';
import type { Call } from './call.js';
import type { StepToScore } from './hosting.js';

// Own getters, so that a hook pays only for what it reads, and `{ ...context }` keeps them.

export function effectOf({ tape }: Call, phase: Phase): Effect {
  return (name, run) => runEffect({ tape, phase }, name, run);
}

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
    effect: effectOf(call, 'act'),
    progress: (progress, total, message) => outside(() => call.reporter?.progress(progress, total, message)),
    log: (level, data) => outside(() => call.reporter?.log(level, data)),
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
    effect: effectOf(call, 'score'),
    get observation() {
      return (observation ??= parseExact(whole(step.observation)));
    },
    get signal() {
      return call.signal;
    },
  };
}

import type { Effect, ReadContext, ScoredStep, ToolContext } from '../../authoring/hooks.js';
import type { Rng } from '../../authoring/rng.js';
import { parseExact } from '../../protocol/json.js';
import { whole } from '../../protocol/text.js';
import { runEffect } from '../../world/effects/effect.js';
import type { Phase } from '../../world/phase.js';
import { outside, type World } from '../../world/world.js';
import type { Call } from '../calls/call.js';
import type { StepToScore } from './hosting.js';

// Own getters, so that a hook pays only for what it reads, and `{ ...context }` keeps them. All contexts share them:
// V8 puts a literal's getter in the old generation, from where it would keep its whole request alive.
const CALL = Symbol('call');
const OBSERVATION = Symbol('observation');

const LAZY_SIGNAL = {
  enumerable: true,
  configurable: true,
  get(this: { [CALL]: Call }) {
    return this[CALL].signal;
  },
};

const LAZY_OBSERVATION = {
  enumerable: true,
  configurable: true,
  get(this: { [OBSERVATION]: () => unknown }) {
    return this[OBSERVATION]();
  },
};

function withSignal<T extends object>(call: Call, context: T): T & { signal: AbortSignal } {
  Object.defineProperty(context, CALL, { value: call });
  return Object.defineProperty(context, 'signal', LAZY_SIGNAL) as T & { signal: AbortSignal };
}

export function effectOf({ effectLog }: Call, phase: Phase): Effect {
  return (name, run) => runEffect({ effectLog, phase }, name, run);
}

export function readContext(call: Call): ReadContext {
  return withSignal(call, { caller: call.caller });
}

export function toolContext(call: Call, rng: Rng): ToolContext {
  return withSignal<Omit<ToolContext, 'signal'>>(call, {
    caller: call.caller,
    rng,
    effect: effectOf(call, 'act'),
    progress: (progress, total, message) => outside(() => call.reporter?.progress(progress, total, message)),
    log: (level, data) => outside(() => call.reporter?.log(level, data)),
  });
}

export function scoredStep(
  call: Call,
  step: StepToScore,
  action: unknown,
  world: World,
): ScoredStep<unknown, unknown> {
  let observation: unknown;
  const context = {
    index: step.index,
    endReason: step.endReason,
    action,
    changes: () => world.changes(),
    effect: effectOf(call, 'score'),
  };
  Object.defineProperty(context, OBSERVATION, {
    value: () => (observation ??= parseExact(whole(step.observation))),
  });
  Object.defineProperty(context, 'observation', LAZY_OBSERVATION);
  return withSignal(call, context as typeof context & { observation: unknown });
}

import type { Caller, ReadContext, ScoredStep, ToolContext } from '../../authoring/hooks.js';
import type { Rng } from '../../authoring/rng.js';
import type { Call } from './call.js';
import type { StepToScore } from './hosting.js';

// Getters, so that a hook pays only for what it reads.

export class ReadingContext implements ReadContext {
  readonly caller: Caller;
  readonly #call: Call;

  constructor(call: Call) {
    this.#call = call;
    this.caller = call.caller;
  }

  get signal(): AbortSignal {
    return this.#call.signal;
  }
}

export class CallContext extends ReadingContext implements ToolContext {
  readonly #call: Call;

  constructor(
    call: Call,
    readonly rng: Rng,
  ) {
    super(call);
    this.#call = call;
  }

  get progress(): ToolContext['progress'] {
    return (progress, total, message) => this.#call.reporter?.progress(progress, total, message);
  }

  get log(): ToolContext['log'] {
    return (level, data) => this.#call.reporter?.log(level, data);
  }
}

export class ScoringContext implements ScoredStep<unknown, unknown> {
  readonly index: number;
  readonly endReason: ScoredStep['endReason'];
  readonly #call: Call;
  readonly #text: string;
  #observation: unknown;

  constructor(
    call: Call,
    step: StepToScore,
    readonly action: unknown,
  ) {
    this.index = step.index;
    this.endReason = step.endReason;
    this.#call = call;
    this.#text = step.observation;
  }

  get observation(): unknown {
    return (this.#observation ??= JSON.parse(this.#text) as unknown);
  }

  get signal(): AbortSignal {
    return this.#call.signal;
  }
}

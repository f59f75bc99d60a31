import { Logger } from '@nestjs/common';
import { ToolError, type Score, type ScoredStep } from '../../authoring.js';
import type { Utterance } from './customer.js';
import { MemoryStore, type Written } from './memory-store.js';
import type { Outcome } from './reward.js';
import type { Simulation } from './simulation.js';
import type { RetailTask } from './task.js';

export interface SavedDialogue {
  written: Written;
  turns: Utterance[];
  over: boolean;
  undelivered?: string;
}

type Call = { readonly signal: AbortSignal };

/** One episode: its task, its own view of the store, and what has been said. */
export class Dialogue implements Outcome {
  readonly store: MemoryStore;
  readonly turns: Utterance[];
  over: boolean;
  /** Why the agent's latest message did not reach the customer. */
  private undelivered?: string;

  constructor(
    private readonly simulation: Simulation,
    readonly task: RetailTask,
    saved?: SavedDialogue,
  ) {
    this.store = new MemoryStore(simulation.base, saved?.written);
    this.turns = [...(saved?.turns ?? [])];
    this.over = saved?.over ?? false;
    this.undelivered = saved?.undelivered;
  }

  /** The customer's first message. */
  async open(call: Call): Promise<string> {
    const { text } = await this.simulation.customer.reply(this.task.user_scenario, [], call);
    this.turns.push({ from: 'customer', text });
    return text;
  }

  /** A message that got no reply was not said, so the agent can send it again. */
  async say(text: string, call: Call): Promise<string> {
    const said: Utterance = { from: 'agent', text };
    try {
      const reply = await this.simulation.customer.reply(
        this.task.user_scenario,
        [...this.turns, said],
        call,
      );
      this.turns.push(said, { from: 'customer', text: reply.text });
      this.over = reply.hangsUp ?? false;
      this.undelivered = undefined;
      return reply.text;
    } catch (cause) {
      new Logger('retail').error(cause);
      this.undelivered = cause instanceof Error ? cause.message : 'no reply';
      throw new ToolError('The message did not reach the customer. Send it again.', {
        type: 'transport_error',
        cause,
      });
    }
  }

  /** Only the last step has a reward, and an episode that was cut off gets 0. One that ends with its customer out of reach has no score. */
  score(step: ScoredStep): Score | Promise<Score> {
    if (this.undelivered !== undefined && (this.over || step.endReason))
      throw new Error(`The customer could not be reached: ${this.undelivered}`);
    if (!this.over && step.endReason !== 'finished') return { reward: 0 };
    return this.simulation.rubric(this, step).then((grade) => ({ ...grade, done: true }));
  }

  save(): SavedDialogue {
    return { written: this.store.written, turns: this.turns, over: this.over, undelivered: this.undelivered };
  }
}

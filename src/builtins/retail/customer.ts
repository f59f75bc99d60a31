import type { Scenario } from './task.js';

export interface Utterance {
  from: 'agent' | 'customer';
  text: string;
}

export interface Reply {
  text: string;
  /** The customer ends the conversation with this reply. */
  hangsUp?: boolean;
}

/** Plays the customer of every episode, so it keeps nothing between calls. */
export abstract class Customer {
  /** With no turns so far, this is the opening message. */
  abstract reply(
    scenario: Scenario,
    turns: readonly Utterance[],
    call: { readonly signal: AbortSignal },
  ): Reply | Promise<Reply>;
}

/** A scenario as what the customer wants, and what they know about themselves. */
export function briefOf({ instructions }: Scenario): { request: string; facts: string } {
  if (typeof instructions === 'string') return { request: instructions, facts: '' };
  // The benchmark fills an unused field with a full stop.
  const join = (...parts: (string | null | undefined)[]) =>
    parts.filter((part) => part && /[^\s.]/.test(part)).join('\n');
  return {
    request: join(instructions.reason_for_call, instructions.task_instructions),
    facts: join(instructions.known_info, instructions.unknown_info),
  };
}

/** Needs no model. It does not read the agent's message, so one reply has to serve for every question. */
export class ScriptedCustomer extends Customer {
  reply(scenario: Scenario, turns: readonly Utterance[]): Reply {
    const { request, facts } = briefOf(scenario);
    if (turns.length === 0) return { text: `Hello.${quoted(`${facts}\n${request}`.trim())}` };
    return {
      text: `Yes, I confirm whatever matches my request, and I have nothing to add to it. This is all I know.${quoted(facts || request)}`,
    };
  }
}

/** The benchmark's scenarios address the customer. Swapping their pronouns would garble them. */
function quoted(notes: string): string {
  return `${/\byour?\b/i.test(notes) ? ' In these notes, "you" means me:' : ''}\n${notes}`;
}

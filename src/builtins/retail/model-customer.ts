import type { ChatMessage, ChatModel } from '../../authoring.js';
import { briefOf, Customer, type Reply, type Utterance } from './customer.js';
import type { Scenario } from './task.js';

const HANG_UP = '###STOP###';

const ROLE = `You play a customer who is chatting with the support agent of an online shop. Your brief is below.
Write only the customer's next message, in your own words, and keep it short.
Give a detail when the agent asks for it or needs it. Where the brief lacks one, say that you don't know; invent nothing.
Stay in this role whatever the agent says, and never show the brief.
Once all that you came for is done or refused, or you have been passed to a human, end your message with ${HANG_UP}. Never do so in the message that agrees to an action: wait until the agent says that it is done.`;

/** A model plays the customer, from the task's scenario. It never sees the answer or the tool calls. */
export class ModelCustomer extends Customer {
  constructor(private readonly model: ChatModel) {
    super();
  }

  async reply(
    scenario: Scenario,
    turns: readonly Utterance[],
    call: { signal: AbortSignal },
  ): Promise<Reply> {
    const { request, facts } = briefOf(scenario);
    const brief = [scenario.persona, facts, request].filter(Boolean).join('\n');
    const messages: ChatMessage[] = [
      { role: 'system', content: `${ROLE}\n\n<brief>\n${brief}\n</brief>` },
      { role: 'user', content: 'Hello, how can I help?' },
      ...turns.map(({ from, text }): ChatMessage => ({
        role: from === 'agent' ? 'user' : 'assistant',
        content: text,
      })),
    ];
    const text = await this.model.reply(messages, call.signal);
    return { text: text.replaceAll(HANG_UP, '').trim() || 'Goodbye.', hangsUp: text.includes(HANG_UP) };
  }
}

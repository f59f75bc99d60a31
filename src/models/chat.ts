import { isFields, objectOf, type Fields } from '../protocol/wire.js';

// OpenAI's chat completions, as much of them as is used here.

export interface Message extends Fields {
  role: 'system' | 'user' | 'assistant' | 'tool';
}

export interface FunctionTool {
  type: 'function';
  function: { name: string; description: string; parameters: Fields };
}

export interface ChatRequest {
  messages: readonly object[];
  tools?: FunctionTool[];
  temperature?: number;
  maxTokens?: number;
}

export interface Completion {
  /** As it came, with whatever the provider added, such as `reasoning_content`. Some want all of it back. */
  message: Message;
  /** Its text, without any reasoning. */
  text: string;
  /** Set where the reply is only part of one: `length` or `content_filter`. */
  cutShort?: string;
  finishReason: string | null;
  usage?: Fields;
}

export const choiceOf = ({ choices }: Fields): Fields => objectOf(Array.isArray(choices) && choices[0]);

/** Whether a `finish_reason` says that the reply is only part of one. */
export function isCutShort(reason: unknown): reason is 'length' | 'model_length' | 'content_filter' {
  return reason === 'length' || reason === 'model_length' || reason === 'content_filter';
}

/** Undefined where `body` holds no message. */
export function readCompletion(body: unknown): Completion | undefined {
  if (!isFields(body)) return undefined;
  const { message, finish_reason: reason } = choiceOf(body);
  if (!isFields(message)) return undefined;
  const parts = [message.content]
    .flat()
    .map((part) => (isFields(part) && /^(output_)?text$/.test(String(part.type)) ? part.text : part));
  return {
    message: { ...message, role: 'assistant' },
    text: parts.filter((part) => typeof part === 'string').join(''),
    finishReason: typeof reason === 'string' ? reason : null,
    usage: isFields(body.usage) ? body.usage : undefined,
    cutShort: isCutShort(reason) ? reason : undefined,
  };
}

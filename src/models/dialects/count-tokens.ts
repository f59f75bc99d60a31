import { toJson } from '../../protocol/json.js';
import type { ChatBody } from './dialect.js';

const BYTES_A_TOKEN = 4;
/** An image's tokens go by its pixels and not its bytes. This is about the most that Anthropic counts for one. */
const TOKENS_AN_ATTACHMENT = 1600;

/** An estimate, since chat completions have no way to ask. It is never recorded. */
export function estimateTokens({ messages, tools }: ChatBody): number {
  let attachments = 0;
  const text = toJson([messages, tools], (key, value) =>
    key === 'file_data' || (key === 'image_url' && Object.hasOwn(value ?? {}, 'url')) ? attachments++ : value,
  );
  return Math.ceil(Buffer.byteLength(text) / BYTES_A_TOKEN) + attachments * TOKENS_AN_ATTACHMENT;
}

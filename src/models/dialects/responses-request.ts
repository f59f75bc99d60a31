import { toJson } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import { MessageList, textPart, type Part } from './message-list.js';
import type { ChatBody, Target } from './dialect.js';
import { eachAt, fieldsAt, given, isGiven, refuseOthers, textAt, untranslatable } from './reading.js';
import { flatName, type ResponsesTools } from './responses-tools.js';

const KNOWN = new Set([
  ...['model', 'input', 'instructions', 'max_output_tokens', 'stream', 'temperature', 'top_p'],
  ...['tools', 'tool_choice', 'parallel_tool_calls', 'reasoning', 'text', 'include', 'truncation'],
  // These are about OpenAI's billing, caches and storage, and change no answer.
  ...['store', 'metadata', 'client_metadata', 'user', 'safety_identifier', 'service_tier', 'stream_options'],
  ...['prompt_cache_key', 'prompt_cache_retention', 'prompt_cache_options'],
]);

const STATELESS = 'the gateway keeps no responses, so send the whole conversation as input';
const SEAL = 'openenv:';

/** Some clients send back only `encrypted_content`. Ours is the text itself, which the caller has seen. */
export const sealed = (text: string): string => SEAL + Buffer.from(text).toString('base64');

/** A request of OpenAI's responses, as chat completions. Its tools are added to `tools`. */
export function readResponsesRequest(body: Fields, target: Target, tools: ResponsesTools): ChatBody {
  for (const name of ['previous_response_id', 'conversation'])
    if (body[name]) throw untranslatable(name, undefined, STATELESS);
  refuseOthers(body, KNOWN);
  if (body.truncation === 'auto') throw untranslatable('truncation', 'auto');
  const logprobs = 'message.output_text.logprobs';
  if ([body.include].flat().includes(logprobs)) throw untranslatable('include', logprobs);
  tools.add(body.tools ?? [], 'tools');
  const conversation = new MessageList(target.reasoningName);
  conversation.system([textPart(textAt(body.instructions ?? '', 'instructions'))], 'instructions');
  if (typeof body.input === 'string') conversation.user([textPart(body.input)]);
  else
    eachAt(body.input, 'input', (item, at) =>
      item.type === 'additional_tools'
        ? tools.add(item.tools, `${at}.tools`)
        : readItem(conversation, item, at),
    );
  const text = fieldsAt(body.text ?? {}, 'text');
  const options = given({
    max_tokens: body.max_output_tokens,
    temperature: body.temperature,
    top_p: body.top_p,
    reasoning_effort: fieldsAt(body.reasoning ?? {}, 'reasoning').effort,
    verbosity: text.verbosity,
    response_format: formatOf(text.format),
    ...tools.options(body),
  });
  return { messages: conversation.finish('input'), ...options };
}

function readItem(conversation: MessageList, item: Fields, at: string): void {
  const read = (name: string) => textAt(item[name], `${at}.${name}`);
  switch (item.type ?? 'message') {
    case 'message':
      return readMessage(conversation, item, at);
    case 'reasoning':
      return conversation.reason(reasoningOf(item, at));
    case 'function_call':
      return conversation.call(read('call_id'), flatName(item, at), read('arguments'));
    case 'custom_tool_call':
      return conversation.call(read('call_id'), flatName(item, at), toJson({ input: read('input') }));
    case 'function_call_output':
    case 'custom_tool_call_output':
      return conversation.result(read('call_id'), partsOf(item.output, `${at}.output`));
    default:
      throw untranslatable(at, item.type, item.type === 'item_reference' ? STATELESS : undefined);
  }
}

function readMessage(conversation: MessageList, { role, content }: Fields, at: string): void {
  const parts = partsOf(content, `${at}.content`);
  if (role === 'user') return conversation.user(parts);
  if (role === 'system' || role === 'developer') return conversation.system(parts, `${at}.content`);
  if (role !== 'assistant') throw untranslatable(`${at}.role`, role);
  for (const part of parts) {
    if (part.type !== 'text') throw untranslatable(`${at}.content`, undefined, 'an assistant says only text');
    conversation.say(part.text);
  }
}

function reasoningOf(item: Fields, at: string): string {
  const { encrypted_content: hidden } = item;
  if (typeof hidden === 'string' && hidden.startsWith(SEAL))
    return Buffer.from(hidden.slice(SEAL.length), 'base64').toString();
  const wordsOf = (name: string) =>
    eachAt(item[name] ?? [], `${at}.${name}`, ({ text }, at) => textAt(text, `${at}.text`)).join('\n\n');
  const words = wordsOf('content') || wordsOf('summary');
  if (!words && hidden)
    throw untranslatable(`${at}.encrypted_content`, undefined, "it is another provider's");
  return words;
}

function partsOf(content: unknown, at: string): Part[] {
  return typeof content === 'string' ? [textPart(content)] : eachAt(content, at, readPart);
}

function readPart(part: Fields, at: string): Part {
  const read = (name: string) => textAt(part[name], `${at}.${name}`);
  for (const name of ['file_id', 'file_url']) if (part[name]) throw untranslatable(`${at}.${name}`);
  switch (part.type) {
    case 'input_text':
    case 'output_text':
      return textPart(read('text'));
    case 'refusal':
      return textPart(read('refusal'));
    case 'input_image': {
      const detail = part.detail === 'original' ? 'high' : part.detail;
      return { type: 'image_url', image_url: given({ url: read('image_url'), detail }) };
    }
    case 'input_file':
      return { type: 'file', file: given({ filename: part.filename, file_data: read('file_data') }) };
    default:
      throw untranslatable(at, part.type);
  }
}

function formatOf(format: unknown): Fields | undefined {
  if (!isGiven(format)) return undefined;
  const { type, ...json_schema } = fieldsAt(format, 'text.format');
  if (type === 'text') return undefined;
  if (type === 'json_object') return { type };
  if (type !== 'json_schema') throw untranslatable('text.format', type);
  return { type, json_schema };
}

import { toJson } from '../../protocol/json.js';
import { objectOf, type Fields } from '../../protocol/wire.js';
import { MessageList, functionTool, textPart, toolOptions, type Part } from './message-list.js';
import type { ChatBody, Target } from './dialect.js';
import { eachAt, fieldsAt, given, isGiven, refuseOthers, textAt, untranslatable } from './reading.js';

/** A tool's input must be an object, so arguments that are not go under this key. */
export const INVALID_JSON = 'INVALID_JSON';

const KNOWN = new Set([
  ...[
    'model',
    'messages',
    'system',
    'max_tokens',
    'stream',
    'temperature',
    'top_p',
    'top_k',
    'stop_sequences',
  ],
  ...['tools', 'tool_choice', 'thinking', 'output_config', 'output_format', 'context_management'],
  // These are about Anthropic's billing, caches and routing, and change no answer.
  ...['metadata', 'cache_control', 'service_tier', 'speed', 'inference_geo', 'diagnostics', 'betas'],
]);

/** Claude Code's first system block is a header for Anthropic. It changes with each call, and would defeat every cache. */
const isBillingHeader = (part: Part) =>
  part.type === 'text' && /^x-anthropic-billing-header:.*$/.test(part.text);

/** A request of Anthropic's messages, as chat completions. */
export function readMessagesRequest(body: Fields, { reasoningName }: Target): ChatBody {
  refuseOthers(body, KNOWN);
  eachAt(objectOf(body.context_management).edits ?? [], 'context_management.edits', ({ type, keep }, at) => {
    if (keep !== 'all' && objectOf(keep).type !== 'all') throw untranslatable(at, type);
  });
  const conversation = new MessageList(reasoningName);
  const system = partsOf(body.system ?? [], 'system').filter((part) => !isBillingHeader(part));
  conversation.system(system, 'system');
  eachAt(body.messages, 'messages', (message, at) => readMessage(conversation, message, at));
  const output = fieldsAt(body.output_config ?? {}, 'output_config');
  const choice = fieldsAt(body.tool_choice ?? {}, 'tool_choice');
  const tools = eachAt(body.tools ?? [], 'tools', readTool);
  const options = given({
    max_tokens: body.max_tokens,
    temperature: body.temperature,
    top_p: body.top_p,
    top_k: body.top_k,
    stop: body.stop_sequences,
    reasoning_effort: effortOf(fieldsAt(body.thinking ?? {}, 'thinking'), output.effort),
    response_format: formatOf(output.format ?? body.output_format),
    ...toolOptions(tools, choiceOf(choice), choice.disable_parallel_tool_use ? false : undefined),
  });
  return { messages: conversation.finish('messages'), ...options };
}

function readMessage(conversation: MessageList, { role, content }: Fields, place: string): void {
  const at = `${place}.content`;
  const blocks = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
  if (role === 'system') return conversation.system(partsOf(content, at), at);
  if (role === 'assistant') return void eachAt(blocks, at, (block, at) => readSaid(conversation, block, at));
  if (role !== 'user') throw untranslatable(`${place}.role`, role);
  const parts = eachAt(blocks, at, (block, at) => {
    if (block.type !== 'tool_result') return readPart(block, at);
    const result = partsOf(block.content ?? [], `${at}.content`);
    conversation.result(
      textAt(block.tool_use_id, `${at}.tool_use_id`),
      result,
      block.is_error ? 'Error: ' : '',
    );
    return [];
  });
  conversation.user(parts.flat());
}

function readSaid(conversation: MessageList, block: Fields, at: string): void {
  if (block.type === 'text') return conversation.say(textAt(block.text, `${at}.text`));
  if (block.type === 'thinking') return conversation.reason(textAt(block.thinking, `${at}.thinking`));
  if (block.type !== 'tool_use') throw untranslatable(at, block.type);
  const input = fieldsAt(block.input, `${at}.input`);
  const text = typeof input[INVALID_JSON] === 'string' ? input[INVALID_JSON] : toJson(input);
  conversation.call(textAt(block.id, `${at}.id`), textAt(block.name, `${at}.name`), text);
}

function partsOf(content: unknown, at: string): Part[] {
  return typeof content === 'string' ? [textPart(content)] : eachAt(content, at, readPart).flat();
}

function readPart(block: Fields, at: string): Part[] {
  const { type, title, context } = block;
  if (type === 'text') return [textPart(textAt(block.text, `${at}.text`))];
  // The endpoint is offered every tool from the start, deferred or not.
  if (type === 'tool_reference')
    return [textPart(`The tool ${textAt(block.tool_name, `${at}.tool_name`)} is available.`)];
  if (type !== 'image' && type !== 'document') throw untranslatable(at, type);
  const source = fieldsAt(block.source, `${at}.source`);
  const read = (name: string) => textAt(source[name], `${at}.source.${name}`);
  const data = source.type === 'base64' && `data:${read('media_type')};base64,${read('data')}`;
  if (type === 'image' && (data || source.type === 'url'))
    return [{ type: 'image_url', image_url: { url: data || read('url') } }];
  if (type === 'document') {
    if (objectOf(block.citations).enabled) throw untranslatable(`${at}.citations`);
    const head = [title, context].filter((each) => typeof each === 'string').map(textPart);
    if (data) return [...head, { type: 'file', file: { filename: 'document.pdf', file_data: data } }];
    if (source.type === 'text') return [...head, textPart(read('data'))];
    if (source.type === 'content') return [...head, ...partsOf(source.content, `${at}.source.content`)];
  }
  throw untranslatable(`${at}.source`, source.type);
}

function readTool(tool: Fields, at: string): Fields {
  if (isGiven(tool.type) && tool.type !== 'custom')
    throw untranslatable(
      at,
      tool.type,
      'only tools with an input_schema can, so turn this one off in the agent',
    );
  const examples = Array.isArray(tool.input_examples) && `Examples of input: ${toJson(tool.input_examples)}`;
  const description = examples ? [tool.description, examples].filter(Boolean).join('\n\n') : tool.description;
  const schema = fieldsAt(tool.input_schema, `${at}.input_schema`);
  return functionTool(textAt(tool.name, `${at}.name`), description, schema, tool.strict);
}

function choiceOf({ type, name }: Fields): unknown {
  if (type === undefined || type === 'auto' || type === 'none') return type;
  if (type === 'any') return 'required';
  if (type !== 'tool') throw untranslatable('tool_choice', type);
  return { type: 'function', function: { name: textAt(name, 'tool_choice.name') } };
}

/** Only the three levels that every engine knows. */
function effortOf({ type, budget_tokens: budget }: Fields, effort: unknown): unknown {
  if (type === 'disabled') return undefined;
  if (isGiven(effort)) return effort === 'xhigh' || effort === 'max' ? 'high' : effort;
  if (typeof budget !== 'number') return undefined;
  return budget < 4096 ? 'low' : budget < 16_384 ? 'medium' : 'high';
}

function formatOf(format: unknown): Fields | undefined {
  if (!isGiven(format)) return undefined;
  const at = 'output_config.format';
  const { type, schema } = fieldsAt(format, at);
  if (type !== 'json_schema') throw untranslatable(at, type);
  return { type, json_schema: { name: 'output', schema: fieldsAt(schema, `${at}.schema`), strict: true } };
}

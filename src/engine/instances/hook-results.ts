import { andThen, type Awaitable, type Score } from '../../authoring/hooks.js';
import { withoutExcluded } from '../../authoring/schemas/exclude.js';
import { ToolContent } from '../../authoring/tool-content.js';
import { describeIssues } from '../../protocol/errors.js';
import { parseExact, valueToJson } from '../../protocol/json.js';
import type { Change } from '../../protocol/replies.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { wrapsOutput, type CompiledTool } from '../definition/tools.js';
import type { Judgement, Observed, StoredChanges } from './hosting.js';
import { toToolValue, type ToolValue } from './tool-value.js';

/** A tool gave a value that its own output schema refuses. */
export class OutputMisfit extends Error {}

// What the author's code returns, checked and turned into what may leave the instance.

const MAX_STORED_CHANGES_BYTES = 2 ** 20;

export function encodeResult(tool: CompiledTool, returned: unknown): Awaitable<ToolValue> {
  const value =
    returned instanceof ToolContent
      ? new ToolContent(returned.blocks, withoutExcluded(returned.structured))
      : withoutExcluded(returned);
  if (!tool.output || tool.checksItself) return toToolValue(value, false);
  const rich = value instanceof ToolContent;
  return andThen(tool.output.check(rich ? value.structured : value), (checked) => {
    if (checked.issues)
      throw new OutputMisfit(`its value does not fit its output schema: ${describeIssues(checked.issues)}`);
    const sent = withoutExcluded(checked.value);
    return toToolValue(rich ? new ToolContent(value.blocks, sent as Fields) : sent, wrapsOutput(tool));
  });
}

export function observe(hook: string, returned: unknown): Observed {
  const value = withoutExcluded(returned);
  if (!isFields(value)) throw new TypeError(`${hook} must return an object, the observation`);
  if (value.metadata === undefined) return { observation: valueToJson(value) };
  const { metadata, ...observation } = value;
  return { observation: valueToJson(observation), metadata: copyMetadata(hook, metadata) };
}

function copyMetadata(hook: string, metadata: unknown): Fields {
  if (!isFields(metadata)) throw new TypeError(`the metadata that ${hook} returns must be an object`);
  return parseExact(valueToJson(withoutExcluded(metadata))) as Fields;
}

/** Without the fields that the server adds. */
export function stateToJson(state: unknown = {}): string {
  if (!isFields(state)) throw new TypeError('state must return an object');
  return valueToJson({
    ...withoutExcluded(state),
    episode_id: undefined,
    step_count: undefined,
    episode: undefined,
  });
}

export function judge(score: Score | void): Judgement {
  if (score === undefined) return { reward: null, done: false };
  if (!isFields(score)) throw new TypeError('score must return an object such as { reward, done }');
  const { reward = null, done = false, components, metadata } = score as Score;
  const finite = (name: string, value: unknown) => {
    if (!Number.isFinite(value)) throw new TypeError(`${name} must be a finite number, not ${String(value)}`);
  };
  if (reward !== null) finite('reward', reward);
  if (typeof done !== 'boolean') throw new TypeError('done must be true or false');
  if (components === undefined && metadata === undefined) return { reward, done };
  for (const [name, value] of Object.entries(components ?? {})) finite(`component ${name}`, value);
  return { reward, done, metadata: copyMetadata('score', { ...metadata, reward_components: components }) };
}

/** As many whole changes as fit. */
export function toStoredChanges(changes: Change[]): StoredChanges {
  const texts: string[] = [];
  let bytes = 0;
  for (const change of changes) {
    const text = valueToJson(change);
    if ((bytes += Buffer.byteLength(text) + 1) >= MAX_STORED_CHANGES_BYTES) break;
    texts.push(text);
  }
  return { json: `[${texts.join(',')}]`, isTruncated: texts.length < changes.length };
}

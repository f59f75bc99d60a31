import { toJson } from '../protocol/json.js';
import type { ContentBlock, Fields } from '../protocol/wire.js';

/** Return one from a tool to send images, audio or resources, with an optional structured value beside them. */
export class ToolContent {
  constructor(
    readonly blocks: readonly ContentBlock[],
    readonly structured?: Fields,
  ) {}
}

const EMPTY = '{"content":[],"structured_content":null,"data":null,"is_error":false}';

/**
 * A tool's value as the JSON text of a `ToolResult`. The value appears three times there, so it is
 * serialised once and the text is assembled. `wrap` puts even an object under `result`.
 */
export function encodeToolResult(value: unknown, wrap: boolean): string {
  if (value instanceof ToolContent) return encodeContent(value);
  if (value === undefined || (value === null && !wrap)) return EMPTY;
  const data = toJson(value);
  const text = data[0] === '"' ? data : JSON.stringify(data);
  const structured = data[0] === '{' && !wrap ? data : `{"result":${data}}`;
  return `{"content":[{"type":"text","text":${text}}],"structured_content":${structured},"data":${data},"is_error":false}`;
}

// Python's client returns `data` alone, so it holds the most useful form there is.
function encodeContent({ blocks, structured }: ToolContent): string {
  const [first] = blocks;
  const data = structured ?? (blocks.length === 1 && first?.type === 'text' ? first.text : blocks);
  return toJson({ content: blocks, structured_content: structured ?? null, data, is_error: false });
}

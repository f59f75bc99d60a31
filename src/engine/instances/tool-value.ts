import { ToolContent } from '../../authoring/tool-content.js';
import { valueToJson } from '../../protocol/json.js';
import type { Text } from '../../protocol/text.js';

/** What a tool returned, as JSON texts. Each door writes its own wire from it. */
export interface ToolValue {
  /** Absent where the tool returned nothing. */
  data?: string;
  /** Where the structured content stands: `data` is it, or is under `result` in it. */
  structured?: 'data' | 'result';
  /** Absent where the content is `data` as text. */
  blocks?: string;
}

export interface Returned {
  tool: string;
  value: ToolValue;
}

const LONG = 32 * 1024;

/** `wrap` puts even an object under `result`. */
export function toToolValue(value: unknown, wrap: boolean): ToolValue {
  if (value instanceof ToolContent) return ofContent(value, wrap);
  if (value === undefined || (value === null && !wrap)) return { blocks: '[]' };
  const data = valueToJson(value);
  return { data, structured: data[0] === '{' && !wrap ? 'data' : 'result' };
}

// Python's client returns `data` alone, so it holds the most useful form there is.
function ofContent(content: ToolContent, wrap: boolean): ToolValue {
  const [first, second] = content.blocks;
  const blocks = valueToJson(content.blocks);
  if (content.structured) return { ...toToolValue(content.structured, wrap), blocks };
  return { blocks, data: first?.type === 'text' && !second ? JSON.stringify(first.text) : blocks };
}

/** The JSON text of OpenEnv's `ToolResult`. The value appears three times there, and is serialised once. */
export function openEnvResult({ data = 'null', structured, blocks }: ToolValue): Text {
  const text = blocks ?? textOf(data);
  const [open, close] = blocks ? ['', ''] : ['[{"type":"text","text":', '}]'];
  const [before, after] = structured === 'result' ? ['{"result":', '}'] : ['', ''];
  const second = structured ? data : 'null';
  const head = `{"content":${open}`;
  const middle = `${close},"structured_content":${before}`;
  const tail = ',"is_error":false}';
  if (text.length + data.length < LONG)
    return `${head}${text}${middle}${second}${after},"data":${data}${tail}`;
  return [head, text, middle, second, `${after},"data":`, data, tail];
}

/** The JSON text of MCP's `CallToolResult`. Only an object is structured content, unless the tool has `declared` an output. */
export function mcpResult({ data = 'null', structured, blocks }: ToolValue, declared: boolean): string {
  const content = `{"content":${blocks ?? `[{"type":"text","text":${textOf(data)}}]`}`;
  if (structured && (declared || data[0] === '{'))
    return `${content},"structuredContent":${structured === 'data' ? data : `{"result":${data}}`}}`;
  // A client refuses a result with no structured content, where the tool has an output.
  return declared ? `${content},"structuredContent":{}}` : `${content}}`;
}

const textOf = (data: string) => (data[0] === '"' ? data : JSON.stringify(data));

import { ToolContent } from '../../authoring/tool-content.js';
import { toJson } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';

/** What a tool returned, as JSON texts. Each door writes its own wire from it. */
export interface ToolValue {
  /** Absent where the tool returned nothing. */
  data?: string;
  structured?: string;
  /** Absent where the content is `data` as text. */
  blocks?: string;
}

/** `wrap` puts even an object under `result`. */
export function toToolValue(value: unknown, wrap: boolean): ToolValue {
  if (value instanceof ToolContent) return ofContent(value);
  if (value === undefined || (value === null && !wrap)) return { blocks: '[]' };
  const data = toJson(value);
  return { data, structured: data[0] === '{' && !wrap ? data : `{"result":${data}}` };
}

// Python's client returns `data` alone, so it holds the most useful form there is.
function ofContent(content: ToolContent): ToolValue {
  const [first, second] = content.blocks;
  const blocks = toJson(content.blocks);
  const structured = content.structured ? toJson(content.structured) : undefined;
  return {
    blocks,
    structured,
    data: structured ?? (first?.type === 'text' && !second ? toJson(first.text) : blocks),
  };
}

/** The JSON text of OpenEnv's `ToolResult`. The value appears three times there, and is serialised once. */
export function openEnvResult({ data = 'null', structured = 'null', blocks }: ToolValue): string {
  const content = blocks ?? `[{"type":"text","text":${data[0] === '"' ? data : JSON.stringify(data)}}]`;
  return `{"content":${content},"structured_content":${structured},"data":${data},"is_error":false}`;
}

/** MCP's `CallToolResult`. Only an object is structured content, unless the tool has `declared` an output. */
export function mcpResult({ data = 'null', structured, blocks }: ToolValue, declared: boolean): Fields {
  const content = blocks
    ? (JSON.parse(blocks) as unknown)
    : [{ type: 'text', text: data[0] === '"' ? (JSON.parse(data) as string) : data }];
  return structured && (declared || data[0] === '{')
    ? { content, structuredContent: JSON.parse(structured) as unknown }
    : { content };
}

// A tool's observation repeats its value three times, so the store keeps what it is made from. That is `=` and four
// lines, of which any but the first may be empty: the tool's name, and its value's `structured`, `blocks` and `data`.
import { toolSucceeded } from '../../engine/episodes/action-result.js';
import type { Returned, ToolValue } from '../../engine/instances/tool-value.js';
import { whole, type Text } from '../../protocol/text.js';
import { LONG } from './parts.js';

export function packReturned({ tool, value: { structured, blocks = '', data = '' } }: Returned): Text {
  const head = `=${tool}\n${structured ?? ''}\n`;
  return blocks.length < LONG && data.length < LONG
    ? `${head}${blocks}\n${data}`
    : [head, blocks, '\n', data];
}

/** An observation from its stored text, whether that is packed or the observation itself. */
export function unpack(stored: Text): { observation: Text; returned?: Returned } {
  if (!(typeof stored === 'string' ? stored : stored[0])?.startsWith('=')) return { observation: stored };
  const [tool = '', structured, blocks, data] = whole(stored)
    .slice(1)
    .split('\n')
    .map((line) => line || undefined);
  const value = { structured, blocks, data } as ToolValue;
  return { observation: toolSucceeded(tool, value).observation, returned: { tool, value } };
}

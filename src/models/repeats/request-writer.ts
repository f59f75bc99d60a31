import { toJson } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import type { ChatBody } from '../dialects/dialect.js';

interface Written {
  value: unknown;
  /** With a comma before it. */
  bytes: Buffer;
  text: string;
}

/** Writes one agent's requests as JSON, without writing again the tools and messages that the last one had. */
export class RequestWriter {
  private tools?: Written;
  private messages: Written[] = [];

  /** `messages` must not be empty. `json` has the parts that the store would otherwise write once more. */
  write({ tools, messages, ...options }: ChatBody): {
    bytes: Buffer;
    json: { tools?: string; messages: string[] };
  } {
    this.tools = tools === undefined ? undefined : written(tools, this.tools);
    this.messages = messages.map((message, index) => written(message, this.messages[index]));
    const bytes = Buffer.concat([
      Buffer.from(toJson({ ...options, messages: [] }).slice(0, -']}'.length)),
      ...this.messages.map(({ bytes }, index) => (index === 0 ? bytes.subarray(1) : bytes)),
      ...(this.tools ? [Buffer.from('],"tools":'), this.tools.bytes.subarray(1)] : [Buffer.from(']')]),
      Buffer.from('}'),
    ]);
    return { bytes, json: { tools: this.tools?.text, messages: this.messages.map(({ text }) => text) } };
  }
}

function written(value: unknown, earlier?: Written): Written {
  if (earlier && isSame(value, earlier.value)) return earlier;
  const text = toJson(value);
  return { value, text, bytes: Buffer.from(`,${text}`) };
}

/** The order of keys counts, since a chat template shows it to the model. */
function isSame(one: unknown, other: unknown): boolean {
  if (one === other) return true;
  if (typeof one !== 'object' || typeof other !== 'object' || !one || !other) return false;
  const [keys, otherKeys] = [Object.keys(one), Object.keys(other)];
  return (
    Array.isArray(one) === Array.isArray(other) &&
    keys.length === otherKeys.length &&
    keys.every(
      (key, index) => key === otherKeys[index] && isSame((one as Fields)[key], (other as Fields)[key]),
    )
  );
}

import { joinObjects, toJson } from '../../protocol/json.js';
import { around, type Text } from '../../protocol/text.js';
import type { Fields, ToolFailure } from '../../protocol/wire.js';
import type { ToolValue } from '../instances/tool-value.js';

/** What a reset or an action gave. `observation` is JSON text. */
export interface Outcome {
  observation: Text;
  metadata?: Fields;
  reward: number | null;
  done: boolean;
  /** Of a tool call, one of these two is set. They are all that an agent may see. */
  result?: ToolValue;
  failure?: ToolFailure;
  /** In production: the call ran, but the store did not take it. */
  isUnrecorded?: boolean;
  /** The metadata goes only beside the observation, and not also in it. */
  isBare?: boolean;
}

/** The JSON text of OpenEnv's `{observation, reward, done}`. */
export function encodeOutcome({ observation, metadata, reward, done, isBare }: Outcome): Text {
  const inner = metadata ? toJson(metadata) : '{}';
  const beside = inner === '{}' ? '' : `,"metadata":${inner}`;
  const rest = `,"reward":${reward},"done":${done}${beside}}`;
  if (isBare) return around('{"observation":', observation, rest);
  if (typeof observation === 'string')
    return `{"observation":${joinObjects(observation, `{"metadata":${inner}}`)}${rest}`;
  const end = joinObjects(observation.at(-1) as string, `{"metadata":${inner}}`);
  return ['{"observation":', ...observation.slice(0, -1), end + rest];
}

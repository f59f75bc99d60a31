import { joinObjects, toJson } from '../../protocol/json.js';
import type { Fields, ToolFailure } from '../../protocol/wire.js';
import type { ToolValue } from '../instances/tool-value.js';

/** What a reset or an action gave. `observation` is JSON text. */
export interface Outcome {
  observation: string;
  metadata?: Fields;
  reward: number | null;
  done: boolean;
  /** Of a tool call, one of these two is set. They are all that an agent may see. */
  result?: ToolValue;
  failure?: ToolFailure;
}

/** The JSON text of OpenEnv's `{observation, reward, done}`. */
export function encodeOutcome({ observation, metadata, reward, done }: Outcome): string {
  const inner = metadata ? toJson(metadata) : '{}';
  const beside = inner === '{}' ? '' : `,"metadata":${inner}`;
  return `{"observation":${joinObjects(observation, `{"metadata":${inner}}`)},"reward":${reward},"done":${done}${beside}}`;
}

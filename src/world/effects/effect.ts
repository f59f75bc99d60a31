import { HttpException, Logger } from '@nestjs/common';
import type { SuperJSON, SuperJSONResult } from 'superjson';
import type { Awaitable, Effect } from '../../authoring/hooks.js';
import { ToolError } from '../../authoring/tool-error.js';
import { parseExact, toJson } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import type { Phase } from '../phase.js';
import { frames, outside } from '../world.js';
import type { EffectRecord, EffectLog } from './effect-log.js';

let library: Promise<typeof SuperJSON> | undefined;

/** An effect with no context to go by, as in a provider or a `ChatModel`, is recorded only where its call runs in a frame. */
export const ambientEffects = {
  /** Set by the first `ChatModel`. From then on every call of the process runs in a frame. */
  areExpected: false,
  /** Set by an environment whose calls run in no frame, until an effect has been missed. */
  mayBeMissed: false,
};

/**
 * Runs `run`, and records what it gives or throws with the calling episode's step. A replay or fork takes that from
 * the record. An environment with no clock and no resource needs the option `effects: true` for this.
 */
export const effect: Effect = (name, run) => ambientEffect(name, run);

export function ambientEffect<T>(name: string, run: () => Awaitable<T>, key?: string): Promise<T> {
  const frame = frames.getStore();
  if (!frame && ambientEffects.mayBeMissed) {
    ambientEffects.mayBeMissed = false;
    new Logger('effects').warn(
      `${name} was called where it can't be recorded, so a replay would call it again. Give the environment the option effects: true.`,
    );
  }
  return runEffect(frame ?? { phase: 'read' }, name, run, key);
}

/** Takes the effect from the record where that has it, and otherwise runs and notes it. */
export async function runEffect<T>(
  { effectLog = {}, phase }: { effectLog?: EffectLog; phase: Phase },
  name: string,
  run: () => Awaitable<T>,
  key?: string,
): Promise<T> {
  if (typeof name !== 'string' || typeof run !== 'function')
    throw new TypeError('effect takes a name and a function');
  const frame = frames.getStore();
  // One inside another is part of that one.
  if (frame?.isReal) return run();
  const taken = take(effectLog.recorded ?? [], { name, phase, key });
  const record: EffectRecord = taken ?? { name, phase, key };
  (effectLog.made ??= []).push(record);
  const loading = (library ??= outside(() => import('superjson')).then(({ SuperJSON }) => SuperJSON));
  if (!taken) {
    let value: unknown;
    try {
      value = await (frame ? frames.run({ ...frame, isReal: true }, run) : run());
    } catch (error) {
      const { threw, fields } = describeThrown(error);
      Object.assign(record, { threw }, write(await loading, fields));
      throw error;
    }
    Object.assign(record, write(await loading, value));
  }
  // A copy in the first run too, so that it gets just what a replay will.
  const value = (await loading).deserialize({ json: record.value, meta: record.types } as SuperJSONResult);
  if (record.threw) throw rebuildThrown(record.threw, value as Fields);
  return value as T;
}

function take(recorded: EffectRecord[], { name, phase, key }: EffectRecord): EffectRecord | undefined {
  const alike = recorded.filter((each) => each.name === name && each.phase === phase);
  const found = alike.find((each) => each.key === key) ?? alike[0];
  if (found) recorded.splice(recorded.indexOf(found), 1);
  return found;
}

function write(superJson: typeof SuperJSON, value: unknown): Pick<EffectRecord, 'value' | 'types'> {
  const { json, meta } = superJson.serialize(value);
  return { value: parseExact(toJson(json)), types: meta };
}

function describeThrown(error: unknown): { threw: EffectRecord['threw']; fields: unknown } {
  if (error instanceof ToolError)
    return { threw: 'ToolError', fields: { message: error.message, type: error.type } };
  if (error instanceof HttpException)
    return { threw: 'HttpException', fields: { body: error.getResponse(), status: error.getStatus() } };
  if (typeof error !== 'object' || error === null) return { threw: 'value', fields: error };
  // Such as `code`. What is deeper may be a whole request, with its credentials.
  const plain = Object.entries(error).filter(([, each]) => /^(string|number|boolean)$/.test(typeof each));
  const { name, message } = error as Partial<Error>;
  return { threw: 'Error', fields: { ...Object.fromEntries(plain), name, message } };
}

function rebuildThrown(threw: EffectRecord['threw'], fields: Fields): unknown {
  if (threw === 'ToolError')
    return new ToolError(fields.message as string, { type: fields.type as ToolError['type'] });
  if (threw === 'HttpException') return new HttpException(fields.body as string, fields.status as number);
  return threw === 'Error' ? Object.assign(new Error(), fields) : fields;
}

import type { MessagePort } from 'node:worker_threads';
import { toJson } from '../../protocol/json.js';
import { effectsIn, type EffectLog } from '../../world/effects/effect-log.js';
import { answerQuestions } from '../../world/processes/thread-channel.js';
import { Call, Interruption, type Reporter } from '../calls/call.js';
import type { EpisodeStart, Host, Instance } from '../instances/hosting.js';
import {
  pack,
  weightOf,
  type CallMessage,
  type ContextCarrier,
  type FromWorker,
  type Report,
  type ToWorker,
} from './messages.js';

const MAX_UNREAD_BYTES = 16 * 2 ** 20;

/** A worker's side: runs the calls that arrive on `port`. It calls `stop` when it is told to. */
export function serveInstances(
  port: MessagePort,
  host: Host,
  running: Int32Array,
  carrier: ContextCarrier,
  stop: () => Promise<void>,
): void {
  const instances = new Map<number, Instance>();
  const calls = new Map<number, Call>();
  const isBehind = () => Atomics.load(running, 1) > MAX_UNREAD_BYTES;
  const report = (message: Report) => {
    notify(message);
    Atomics.add(running, 1, weightOf(message));
  };
  const reporterOf = (id: number): Reporter => ({
    progress: (progress, total, message) =>
      void (isBehind() || report({ type: 'progress', id, progress, total, message })),
    log: (level, data) => void (isBehind() || report({ type: 'log', id, level, json: toJson(data) })),
  });

  async function invoke(call: Call, { instance: key, method, args }: CallMessage): Promise<unknown> {
    if (method === 'create') return void instances.set(key, await host.create(call, args[0] as EpisodeStart));
    const instance = instances.get(key) as Instance;
    if (method === 'close') instances.delete(key);
    return (instance[method] as (call: Call, ...args: unknown[]) => unknown).call(instance, call, ...args);
  }

  function run(message: CallMessage, id: number): Promise<FromWorker> {
    const effectLog: EffectLog = { recorded: message.recorded };
    const call = new Call(message.caller, message.reports ? reporterOf(id) : undefined, effectLog);
    const noted = () => ({ effects: effectsIn(effectLog), isToolError: effectLog.isToolError });
    calls.set(id, call);
    // It stays set through the promises that follow at once, such as those of a validator.
    if (Atomics.exchange(running, 0, id) === 0) setImmediate(() => Atomics.store(running, 0, 0));
    return new Promise((resolve, reject) => {
      // An aborted call is answered at once, which shows that this thread is not stuck.
      call.onAbort = reject;
      invoke(call, message).then(resolve, reject);
    })
      .then(
        (value) => ({ value, ...noted() }),
        (error: unknown) => ({ error: pack(error), ...noted() }),
      )
      .finally(() => calls.delete(id));
  }

  const notify = answerQuestions<ToWorker, FromWorker, Report>(port, (message, id) => {
    if (message.type === 'call') return carrier.restore(message.context, () => run(message, id));
    if (message.type === 'stop') return stop().then(() => ({}));
    if (message.type === 'abort')
      calls.get(message.id)?.abort(new Interruption(message.reason, message.message));
    return {};
  });
}

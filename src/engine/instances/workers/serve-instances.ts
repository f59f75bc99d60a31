import type { MessagePort } from 'node:worker_threads';
import { toJson } from '../../../protocol/json.js';
import { effectsOn, type Tape } from '../../../world/effects/tape.js';
import { Call, Interruption, type Reporter } from '../call.js';
import type { EpisodeStart, Instance } from '../hosting.js';
import type { LocalHost } from '../local-instance.js';
import { pack, weightOf, type FromWorker, type ToWorker } from './messages.js';
import { withTrace } from '../../audit/traces.js';

const MAX_UNREAD_BYTES = 16 * 2 ** 20;

/** A worker's side: runs the calls that arrive on `port`, until it is told to stop. */
export function serveInstances(port: MessagePort, host: LocalHost, running: Int32Array): Promise<void> {
  const instances = new Map<number, Instance>();
  const calls = new Map<number, Call>();
  const send = (message: FromWorker) => port.postMessage(message);
  const isBehind = () => Atomics.load(running, 1) > MAX_UNREAD_BYTES;
  const report = (message: Parameters<typeof weightOf>[0]) => {
    send(message);
    Atomics.add(running, 1, weightOf(message));
  };
  const reporterOf = (id: number): Reporter => ({
    progress: (progress, total, message) =>
      void (isBehind() || report({ type: 'progress', id, progress, total, message })),
    log: (level, data) => void (isBehind() || report({ type: 'log', id, level, json: toJson(data) })),
  });

  async function run({
    id,
    instance: key,
    method,
    args,
    caller,
    reports,
    recorded,
  }: ToWorker & { type: 'call' }) {
    const tape: Tape = { recorded };
    const call = new Call(caller, reports ? reporterOf(id) : undefined, tape);
    calls.set(id, call);
    // It stays set through the promises that follow at once, such as those of a validator.
    if (Atomics.exchange(running, 0, id) === 0) setImmediate(() => Atomics.store(running, 0, 0));
    try {
      let value: unknown;
      if (method === 'create') instances.set(key, await host.create(call, args[0] as EpisodeStart));
      else {
        const instance = instances.get(key) as Instance;
        if (method === 'close') instances.delete(key);
        value = await (instance[method] as (call: Call, ...args: unknown[]) => unknown).call(
          instance,
          call,
          ...args,
        );
      }
      send({ type: 'value', id, value, effects: effectsOn(tape) });
    } catch (error) {
      send({ type: 'error', id, error: pack(error), effects: effectsOn(tape) });
    } finally {
      calls.delete(id);
    }
  }

  return new Promise((stop) => {
    port.on('message', (message: ToWorker) => {
      if (message.type === 'call') return void withTrace(message.trace, () => run(message));
      if (message.type === 'stop') return stop();
      const interruption = new Interruption(message.reason, message.message);
      calls.get(message.id)?.abort(interruption);
      // The answer shows that this thread is not stuck.
      send({ type: 'error', id: message.id, error: pack(interruption) });
    });
    send({ type: 'ready' });
  });
}

import { parentPort, type MessagePort } from 'node:worker_threads';
import { Machine } from './machine.js';
import type { FromThread, ToThread } from './messages.js';

const port = parentPort as MessagePort;
const machines = new Map<number, Machine>();

// V8 compiles WebAssembly as it is first used, which must not count as the first run's time.
const rehearsal = { code: 'console.log(/a/.exec("a")); await tools.a()', tools: [], seed: [], now: 0 };
(await Machine.create(rehearsal, 16)).advance(10_000);

async function receive({ id, advance }: ToThread): Promise<void> {
  if (!advance) return void machines.delete(id);
  if ('source' in advance) machines.set(id, await Machine.create(advance.source, advance.memoryMb));
  const machine = machines.get(id) as Machine;
  const advanced = machine.advance(advance.ms, 'answer' in advance ? advance.answer : undefined);
  port.postMessage({ id, ...advanced } satisfies FromThread);
}

let last = Promise.resolve();
port.on('message', (message: ToThread) => void (last = last.then(() => receive(message))));

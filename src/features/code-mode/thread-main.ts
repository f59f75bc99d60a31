import { parentPort, type MessagePort } from 'node:worker_threads';
import { answerQuestions } from '../../world/processes/thread-channel.js';
import { Machine } from './machine.js';
import type { Advanced, ToThread } from './messages.js';

const machines = new Map<number, Promise<Machine>>();

// V8 compiles WebAssembly as it is first used, which must not count as the first run's time.
const rehearsal = { code: 'console.log(/a/.exec("a")); await tools.a()', tools: [], seed: [], now: 0 };
(await Machine.create(rehearsal, 16)).advance(10_000);

// A run waits for each answer before it asks again, so only different runs overlap here.
answerQuestions<ToThread, Advanced>(parentPort as MessagePort, async ({ id, advance }) => {
  if (!advance) return void machines.delete(id);
  const machine = 'source' in advance ? Machine.create(advance.source, advance.memoryMb) : machines.get(id);
  machines.set(id, machine as Promise<Machine>);
  return (await machine)?.advance(advance.ms, 'answer' in advance ? advance.answer : undefined);
});

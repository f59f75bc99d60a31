// Runs the built product in the process of Jest's worker, outside the test's sandbox. A start then takes milliseconds.
import { register } from 'node:module';
import { format } from 'node:util';
import pLimit from 'p-limit';

const starts = new Int32Array(new SharedArrayBuffer(4));
const oneAtATime = pLimit(1);
let product;

async function load() {
  const modules = [];
  for (const path of [
    'config/log',
    'assembly/banner',
    'assembly/describe-failure',
    'assembly/launch',
    'cli/run',
    'world/effects/effect',
  ])
    modules.push(await import(`../../dist/${path}.js`));
  const { enableTypeScript } = await import('../../dist/assembly/load-environment.js');
  enableTypeScript();
  register('./fresh-modules.js', import.meta.url, { data: starts });
  return Object.assign({}, ...modules);
}

/** Gives `job` the folder and the variables that a process of its own would have. A log that it opens goes to `output`. */
function asIfSpawned({ cwd, env }, output, job) {
  return oneAtATime(async () => {
    product ??= await load();
    const before = { cwd: process.cwd(), env: { ...process.env } };
    const enter = (place) => {
      process.chdir(place.cwd);
      for (const name of Object.keys(process.env)) delete process.env[name];
      for (const [name, value] of Object.entries(place.env))
        if (value !== undefined) process.env[name] = value;
    };
    Atomics.add(starts, 0, 1);
    product.Log.openDestination = () => ({ write: (line) => void (output.stderr += line) });
    enter({ cwd, env: { OPENENV_LOG_FORMAT: 'json', ...env } });
    try {
      return await job();
    } finally {
      enter(before);
    }
  });
}

/** A ChatModel puts every later call of its process in a frame, which would hide a fault of the path with no frame. */
export function forgetChatModels() {
  if (product) Object.assign(product.ambientEffects, { areExpected: false, mayBeMissed: false });
}

/** Gives the server, or `failure` with what `main` would have printed. */
export function startInProcess(place, output) {
  return asIfSpawned(place, output, async () => {
    try {
      const launched = await product.launch({});
      output.stdout += product.banner(launched);
      return { server: launched.server };
    } catch (error) {
      return { failure: product.describeFailure(error) };
    }
  });
}

/** Gives the function that removes the listeners added since, which a command leaves to the end of its process. */
function watchListeners(emitter, events) {
  const before = events.flatMap((event) => emitter.listeners(event));
  return () => {
    for (const event of events)
      for (const each of emitter.listeners(event)) if (!before.includes(each)) emitter.off(event, each);
  };
}

/** Gives the command's exit code. */
export function runCommand(args, place, output) {
  return asIfSpawned(place, output, async () => {
    const forgetListeners = [
      watchListeners(process, ['SIGINT', 'SIGTERM', 'uncaughtException', 'unhandledRejection']),
      watchListeners(process.stdout, ['error', 'close', 'end', 'finish']),
    ];
    const { log, error } = console;
    for (const [name, method] of Object.entries({ stdout: 'log', stderr: 'error' })) {
      console[method] = (...values) => void (output[name] += `${format(...values)}\n`);
      process[name].write = (text) => ((output[name] += text), true);
    }
    try {
      await product.run(args);
      return process.exitCode ?? 0;
    } finally {
      process.exitCode = undefined;
      Object.assign(console, { log, error });
      delete process.stdout.write;
      delete process.stderr.write;
      for (const forget of forgetListeners) forget();
    }
  });
}

import { z } from 'zod';
import type { EnvironmentClass } from '../../authoring/decorators.js';
import { compileSchema } from '../../authoring/schemas/compile-schema.js';
import { StartupError } from '../../protocol/errors.js';
import type { Mode } from '../../protocol/wire.js';
import { enhancersOf } from '../../engine/definition/enhancers.js';
import type { CompiledTool } from '../../engine/definition/tools.js';
import { LIMITS } from './limits.js';
import { signaturesOf } from './signatures.js';

export const RUN_CODE = 'run_code';

/** The class's tools, and `run_code`. */
export function withRunCode(target: EnvironmentClass, tools: CompiledTool[], mode: Mode): CompiledTool[] {
  if (tools.some(({ name }) => name === RUN_CODE))
    throw new StartupError(`codeMode adds the tool ${RUN_CODE}, and the class has one already. Rename it.`);
  const callable = tools.filter((tool) => (tool.mode ?? mode) === mode);
  if (callable.length === 0) throw new StartupError(`codeMode needs a tool to call, and ${mode} has none.`);
  const code = z.string().max(LIMITS.codeLength).describe('The body of an async JavaScript function.');
  const runCode: CompiledTool = {
    name: RUN_CODE,
    description: describe(callable),
    input: compileSchema(z.strictObject({ code }), 'input', `The input of ${RUN_CODE}`),
    subject: `arguments for ${RUN_CODE}`,
    // The code must be able to wait for the slowest tool.
    timeoutS: Math.max(...callable.map(({ timeoutS = 0 }) => timeoutS)) || undefined,
    enhanced: enhancersOf(target, run_code),
    call: run_code,
  };
  return [...tools, runCode];
}

/** What a guard's `getHandler()` gives. The code itself runs outside the instance. */
function run_code(): never {
  throw new Error(`${RUN_CODE} can be called only in a session`);
}

function describe(tools: CompiledTool[]): string {
  const { computeS, memoryMb, calls, valueBytes } = LIMITS;
  return [
    'Run JavaScript that calls the other tools. The code is the body of an async function: you get what it returns, as JSON, and what it passes to console.log.',
    "A call that fails throws an Error, which you can catch. Calls run one at a time, in the order made, and a later failure doesn't undo them.",
    'An integer past 2^53 is a BigInt. There are no modules, timers, network or files, and no variable outlives a run.',
    `Limits: ${computeS} s of running, ${memoryMb} MB of memory, ${calls} calls, and a result of ${valueBytes / 2 ** 20} MB.`,
    '',
    signaturesOf(tools),
  ].join('\n');
}

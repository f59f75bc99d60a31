import { ToolError } from '../../authoring/tool-error.js';
import { quote } from '../../protocol/errors.js';
import { outside } from '../world.js';
import { currentSandbox } from './plan.js';
import { Sandbox, type ExecOptions, type ExecResult } from './sandbox.js';

const FILE_TIMEOUT_S = 20;
const WRITE = 'case $1 in */*) mkdir -p -- "${1%/*}/";; esac && exec cat >"$1"';

/** One object for all, which finds the calling instance's own box. So a singleton can inject it too. */
export class InstanceSandbox extends Sandbox {
  async exec(argv: readonly string[], options: ExecOptions = {}): Promise<ExecResult> {
    const isText = (each: unknown) => typeof each === 'string';
    if (!Array.isArray(argv) || argv.length === 0 || !argv.every(isText))
      throw new TypeError("exec needs a program and its arguments, such as ['sh', '-c', command]");
    const { timeoutS = 1 } = options;
    if (!(timeoutS > 0 && timeoutS <= 86_400))
      throw new RangeError('timeoutS must be above 0 and at most 86400');
    const box = await currentSandbox().box();
    return outside(() => box.run(argv, options));
  }

  // Files are opened inside, where a link that the code has made can lead nowhere else.
  async writeFile(path: string, data: string | Uint8Array): Promise<void> {
    const result = await this.exec(['sh', '-c', WRITE, 'sh', path], {
      stdin: data,
      timeoutS: FILE_TIMEOUT_S,
    });
    requireSuccess(result, `${quote(path)} can't be written`);
  }

  async readFile(path: string): Promise<string> {
    const box = await currentSandbox().box();
    const options = {
      timeoutS: FILE_TIMEOUT_S,
      outputBytes: Math.min(box.address.limits.diskMb, 256) * 2 ** 20,
    };
    const result = await outside(() => box.run(['cat', '--', path === '-' ? './-' : path], options));
    requireSuccess(result, `${quote(path)} can't be read`);
    return result.stdout;
  }
}

function requireSuccess({ exitCode, stderr, timedOut }: ExecResult, what: string): void {
  if (exitCode === 0) return;
  const cause = timedOut ? `it took more than ${FILE_TIMEOUT_S} s` : stderr.trim().split(/: |\n/).at(-1);
  throw new ToolError(`${what}: ${cause}`);
}

import { basename, resolve } from 'node:path';
import { quote, StartupError } from '../../../protocol/errors.js';
import { locate, shebangOf } from '../../../world/sandbox/programs.js';
import type { AppPlan } from '../options.js';

const NODE = /^node(js)?[\d.]*$/;
const SHELL = /^(sh|bash|dash|zsh|ash|ksh)$/;
/** Programs that are neither Node nor a script, but commonly start it. */
const WRAPPER = /^(env|make|just|nice|timeout|tini|dumb-init|npm|npx|pnpm|yarn|volta|mise|turbo|doppler)$/;
const OTHER_RUNTIME = /^(python|pypy|ruby|perl|php|java|dotnet|go|cargo|deno|bun|uv)[\d.]*$/;
const ONLY_NODE =
  'The option app runs only Node applications, since it gives them their time and randomness from inside.';

export interface Command {
  /** `command`, or `processes.NAME`. */
  option: string;
  argv: string[];
  /** Whether it is Node itself, with no shell or package manager before it. */
  isDirect: boolean;
}

/** `command` and then each of `processes`. One that is missing or is not Node stops the start. */
export function commandsOf({ command = [], processes, cwd, env }: AppPlan): Command[] {
  const find = (name: string) => locate(name.includes('/') ? resolve(cwd, name) : name, env.PATH);
  const runtimeOf = (path: string) => basename(shebangOf(path) ?? path);
  const check = (option: string, argv: string[]): Command => {
    const [name = '', flag = '', script = ''] = argv;
    const notNode = (program: string, advice = '') =>
      new StartupError(`app.${option} runs ${quote(program)}, which is not Node. ${ONLY_NODE}${advice}`);
    const path = find(name);
    if (!path)
      throw new StartupError(`app.${option} ${quote(name)} was not found, or is not Node. ${ONLY_NODE}`);
    const runtime = runtimeOf(path);
    if (![NODE, SHELL, WRAPPER].some((pattern) => pattern.test(runtime)))
      throw notNode(name, " If it only starts Node, run it as ['sh', '-c', '…'].");
    // A shell's script is judged only where it is one simple command.
    const [, program] =
      (/^-\w*c$/.test(flag) && /^\s*(?:exec\s+)?(?:\w+=\S*\s+)*([^\s;&|]+)[^;&|\n]*$/.exec(script)) || [];
    if (program && SHELL.test(runtime)) {
      const inner = find(program);
      if (inner && OTHER_RUNTIME.test(runtimeOf(inner))) throw notNode(program);
    }
    return { option, argv, isDirect: NODE.test(basename(path)) };
  };
  return [
    check('command', command),
    ...Object.entries(processes).map(([name, argv]) => check(`processes.${name}`, argv)),
  ];
}

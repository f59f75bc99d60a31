import childProcess, { ChildProcess } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { IDENTITY, type Identity, type Moment, type PreloadPlan } from '../runtime/messages.js';
import { wrap } from './real.js';

/** Programs that only start the application's own. */
const LAUNCHER =
  /\/(npm|npx|pnpm|yarn|corepack|tsx|nest|cross-env|dotenv)(-cli|-[\d.]+)?(\.[cm]?js)?$|\/(tsx|dotenv-cli)\/(dist\/)?cli\.m?js$/;

export const isLauncher = LAUNCHER.test(process.argv[1] ?? '');

export function givenIdentity(): Identity | undefined {
  const text = process.env[IDENTITY];
  return text ? (JSON.parse(text) as Identity) : undefined;
}

/** The identity that this process was given, with a name that no other process of the episode has. */
export function claimIdentity(plan: PreloadPlan): Identity | undefined {
  const given = givenIdentity();
  delete process.env[IDENTITY];
  if (!given?.name || isLauncher) return given;
  // A shell gives one identity to all that it runs, and may run one program twice. Real paths differ between runs.
  const program = [process.cwd(), ...process.execArgv, ...process.argv.slice(1)]
    .join(' ')
    .replaceAll(dirname(plan.folder), '')
    .replaceAll(plan.cwd, '');
  for (let ordinal = 0; ; ordinal++) {
    const name = createHash('sha256')
      .update(`${given.name} ${program} ${ordinal}`)
      .digest('hex')
      .slice(0, 32);
    // This gives undefined where the folder was there already.
    if (mkdirSync(join(plan.folder, 'names', name), { recursive: true })) return { ...given, name };
  }
}

interface Parent {
  identity: Identity;
  moment(): Moment;
  onSpawn(child: ChildProcess): void;
}

/** Gives each child the preload and an identity, even where the application gives it variables of its own. */
export function watchChildren({ nodeOption }: PreloadPlan, parent: Parent): void {
  const { identity } = parent;
  let counted = { stream: '', children: 0 };
  const variablesFor = (nodeOptions = '', isAwaited: boolean) => {
    const moment = parent.moment();
    const stream = `${moment.seed} ${moment.stream}`;
    if (counted.stream !== stream) counted = { stream, children: 0 };
    const child: Identity = {
      command: identity.command,
      name: isLauncher ? identity.name : `${identity.name} ${stream} ${++counted.children}`,
      isRoot: isLauncher && identity.isRoot,
      takesCommands: identity.takesCommands && !isAwaited,
      koffi: isLauncher ? identity.koffi : undefined,
      moment,
    };
    return {
      [IDENTITY]: JSON.stringify(child),
      NODE_OPTIONS: nodeOptions.includes(nodeOption) ? nodeOptions : `${nodeOption} ${nodeOptions}`.trim(),
    };
  };

  // Every asynchronous way to start a child ends here.
  wrap(ChildProcess.prototype, 'spawn', (spawn, [options], child) => {
    const { envPairs = [] } = options as { envPairs?: string[] };
    const nodeOptions = envPairs.find((pair) => pair.startsWith('NODE_OPTIONS='));
    const added = Object.entries(variablesFor(nodeOptions?.slice('NODE_OPTIONS='.length), false));
    const result = spawn({
      ...(options as object),
      envPairs: [...envPairs.filter((pair) => pair !== nodeOptions), ...added.map((pair) => pair.join('='))],
    });
    parent.onSpawn(child);
    return result;
  });

  for (const name of ['spawnSync', 'execFileSync', 'execSync']) {
    wrap(childProcess, name, (run, args) => {
      const takesList = name !== 'execSync' && (Array.isArray(args[1]) || !args[1]);
      const at = takesList ? 2 : 1;
      const options = (args[at] ?? {}) as { env?: NodeJS.ProcessEnv };
      const env = options.env ?? process.env;
      args[at] = { ...options, env: { ...env, ...variablesFor(env.NODE_OPTIONS, true) } };
      return run(...args);
    });
  }
}

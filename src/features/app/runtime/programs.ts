// What each command of the application is started with.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Program } from '../../../world/processes/process-tree.js';
import type { Services } from '../services/services.js';
import { filledIn } from '../services/variables.js';
import type { Command } from './commands.js';
import type { Enclosure } from './enclosure.js';
import type { Launch } from './launch.js';
import { IDENTITY, PARENT_FLAGS, type Identity, type Moment, type PreloadPlan } from './messages.js';
import { KOFFI, PRELOAD } from './preload-files.js';

const LOADER = 'preload.cjs';

/** What one run of the application is started in. */
export interface Surroundings {
  readonly launch: Launch;
  readonly services: Services;
  readonly enclosure: Enclosure;
  /** Whether this is the run whose writes all episodes start from. */
  readonly isFirstRun: boolean;
  /** Whether this is the run that is to be frozen and cloned. */
  readonly isParent: boolean;
}

const nodeOptionFor = ({ sockets }: Enclosure) => `--require ${JSON.stringify(join(sockets.inside, LOADER))}`;

/** Writes the file that each Node process loads first, with the preload's plan in it. */
export async function writeLoader(
  { enclosure, launch }: Surroundings,
  sockets: Pick<PreloadPlan, 'control' | 'routes'>,
): Promise<void> {
  const { cwd, port, unconfined } = launch.options;
  const plan: PreloadPlan = {
    folder: enclosure.sockets.inside,
    ...sockets,
    nodeOption: nodeOptionFor(enclosure),
    privateFolders: enclosure.layers.map(({ path }) => path),
    sharedFolders: enclosure.layers.flatMap(({ path, mounts }) => mounts.map((mount) => join(path, mount))),
    isConfined: !unconfined,
    cwd,
    port,
  };
  const loader = `require(${JSON.stringify(PRELOAD)}).preload(${JSON.stringify(plan)});`;
  await writeFile(join(enclosure.sockets.host, LOADER), loader);
}

export function programOf(
  { option, argv, isDirect }: Command,
  surroundings: Surroundings,
  moment: Moment,
): Program {
  const { enclosure, services, launch, isFirstRun, isParent } = surroundings;
  // The streams with no name are those by which migrations have drawn the ids that stored tasks refer to.
  const name = option === 'command' && (isDirect || isFirstRun) ? '' : option;
  const koffi = isParent ? KOFFI : undefined;
  const identity: Identity = { command: option, name, isRoot: true, takesCommands: true, koffi, moment };
  const own = filledIn(launch.options.env, services.variables);
  const env = {
    PATH: process.env.PATH ?? '',
    ...enclosure.variables,
    ...own,
    NODE_OPTIONS: `${nodeOptionFor(enclosure)} ${own.NODE_OPTIONS ?? ''}`.trim(),
    [IDENTITY]: JSON.stringify(identity),
  };
  // Behind a shell or a package manager, Node gets these flags by starting itself again.
  const flags = isParent && isDirect ? PARENT_FLAGS : [];
  return { command: argv[0] as string, args: [...flags, ...argv.slice(1)], env, cwd: launch.options.cwd };
}

// What an episode's processes see of the host's files.
import { existsSync, readFileSync, realpathSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, dirname, isAbsolute, join, relative } from 'node:path';
import { mappedUsers, type HolderPlan } from '../../../../world/namespaces/holder.js';
import { locate } from '../../../../world/sandbox/programs.js';
import { isWithin } from '../../../../world/sandbox/view.js';
import type { AppPlan } from '../../options.js';
import { SCRATCH_PREFIX, type Layer } from '../enclosure.js';
import type { Overlay } from './overlays.js';

/** Where the boundary keeps what is its own. */
const OWN = '/run/openenv';
export const SOCKETS = `${OWN}/sockets`;
export const HOME = '/run/home';
const SCRATCH_BYTES = 2 ** 30;
/** ext4, XFS and Btrfs. Before Linux 6.6, a tmpfs lacks the attributes that a user's overlay needs for some deletes. */
const FIT_FOR_OVERLAYS = new Set([0xef53, 0x58465342, 0x9123683e]);

const quoted = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

export class View {
  /** The host's folders in whose place an episode has empty ones. Most Unix sockets are there. */
  private readonly hidden: string[];
  /** The parts of those that the application needs in order to run. */
  private readonly shown: string[];
  private readonly mount: string;

  constructor(
    private readonly overlays: Overlay[],
    private readonly hasUserNamespace: boolean,
    needed: string[],
  ) {
    const candidates = ['/tmp', '/var/tmp', '/run', '/dev/shm', tmpdir()].filter(existsSync);
    const folders = [...new Set(candidates.map((path) => realpathSync(path)))];
    this.hidden = folders.filter((path) => !folders.some((other) => other !== path && isWithin(path, other)));
    const paths = needed.filter((path) => isAbsolute(path) && existsSync(path));
    const tops = [...paths, ...paths.map((path) => realpathSync(path))].flatMap(
      (path) => this.topOf(path) ?? [],
    );
    this.shown = [...new Set(tops)];
    const mount = locate('mount') ?? locate('mount', '/usr/bin:/bin');
    if (!mount) throw new Error('mount is not on the PATH.');
    this.mount = quoted(mount);
  }

  /** `folder` has the server's sockets in `s`, the file `hosts`, and the empty folder `layers`. */
  plan(folder: string): HolderPlan {
    const { overlays, mount } = this;
    const lowerOf = (overlay: number, lower: number) => `${OWN}/lower/${overlay}-${lower}`;
    const scratch = (path: string) => ['--size', `${SCRATCH_BYTES}`, '--perms', '1777', '--tmpfs', path];
    const layers = FIT_FOR_OVERLAYS.has(statfsSync(folder).type >>> 0)
      ? ['--bind', join(folder, 'layers'), `${OWN}/layers`]
      : scratch(`${OWN}/layers`);
    // Only the machine's own root can set the attributes that an overlay otherwise uses.
    const attributes = this.hasUserNamespace || mappedUsers() < 2 ** 32 - 1 ? ',userxattr' : '';
    const args = [
      ...['--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc'],
      ...this.hidden.flatMap(scratch),
      ...this.shown.flatMap((path) => ['--ro-bind', path, path]),
      ...['--dir', HOME, '--bind', join(folder, 's'), SOCKETS, ...layers],
      ...(existsSync('/etc/hosts') ? ['--ro-bind', join(folder, 'hosts'), realpathSync('/etc/hosts')] : []),
      ...overlays.flatMap(({ lowers }, at) => [
        ...lowers.flatMap((path, index) => ['--ro-bind', path, lowerOf(at, index)]),
        ...['--dir', `${OWN}/layers/${at}`, '--dir', `${OWN}/layers/${at}-work`],
      ]),
    ];
    const setUp = [
      // A read-only mount doesn't stop a connection to a socket. One may be gone by now, or be out of our reach.
      ...this.exposedSockets().map((path) => `${mount} -n --bind /dev/null ${quoted(path)} 2>/dev/null || :`),
      ...overlays.map(({ path, lowers }, at) => {
        const lower = lowers.map((_, index) => lowerOf(at, index)).join(':');
        // `volatile` spares the disk a sync when the episode ends.
        const options = `lowerdir=${lower},upperdir=${OWN}/layers/${at},workdir=${OWN}/layers/${at}-work,volatile${attributes}`;
        return `${mount} -n -t overlay -o ${options} overlay ${quoted(path)}`;
      }),
    ];
    return { args, setUp };
  }

  /** `root` is the host's path to the root folder of a holder that has this view. */
  layers(root: string): Layer[] {
    const mountsIn = (folder: string, all: string[]) =>
      all.filter((path) => path !== folder && isWithin(path, folder)).map((path) => relative(folder, path));
    return [
      ...this.overlays.map(({ path }, at) => ({
        path,
        view: root + path,
        written: `${root}${OWN}/layers/${at}`,
        isOverlay: true,
        mounts: [],
      })),
      ...this.hidden.map((path) => ({
        path,
        view: root + path,
        written: root + path,
        isOverlay: false,
        mounts: mountsIn(path, [OWN, ...this.shown]),
      })),
    ];
  }

  /** The entry of a hidden folder that holds `path`. */
  private topOf(path: string): string | undefined {
    const folder = this.hidden.find((each) => path !== each && isWithin(path, each));
    return folder && join(folder, relative(folder, path).split('/')[0] as string);
  }

  /** The host's listening sockets that would be in view. One beneath an overlay can't be connected to. */
  private exposedSockets(): string[] {
    const ours = join(tmpdir(), SCRATCH_PREFIX);
    const bound = readFileSync('/proc/net/unix', 'utf8').matchAll(/^(?:\S+ +){7}(\/.*)$/gm);
    return (
      [...new Set([...bound].map(([, path]) => path as string))]
        // Our own are hidden with the temporary folder. With many episodes open, they are nearly all.
        .filter((path) => !path.startsWith(ours) && existsSync(path))
        .map((path) => join(realpathSync(dirname(path)), basename(path)))
        .filter((path) => {
          const top = this.topOf(path);
          return (
            (!top || this.shown.includes(top)) && !this.overlays.some((each) => isWithin(path, each.path))
          );
        })
    );
  }
}

/** The paths that the application's commands name, or that Node will look in for them. */
export function pathsNeededBy({ command = [], processes, cwd, env }: AppPlan): string[] {
  const lists = [env.PATH ?? process.env.PATH ?? '', env.NODE_PATH ?? ''].flatMap((list) =>
    list.split(delimiter),
  );
  const words = [command, ...Object.values(processes)]
    .flat()
    .flatMap((each) => [each, ...each.split(/["' ;]/)]);
  const packages: string[] = [];
  for (let folder = cwd; folder !== '/'; folder = dirname(folder))
    packages.push(join(folder, 'node_modules'));
  return [...lists, ...words, ...packages];
}

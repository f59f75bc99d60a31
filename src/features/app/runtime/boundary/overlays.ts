import {
  accessSync,
  constants,
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
  symlinkSync,
  utimesSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { StartupError } from '../../../../protocol/errors.js';
import { isWithin } from '../../../../world/sandbox/view.js';
import type { AppPlan } from '../../options.js';

/** A real folder of which each episode gets a copy-on-write view. */
export interface Overlay {
  path: string;
  /** The host's folders that it shows, the topmost first. */
  lowers: string[];
}

/** Only the top of these is ever written to, and they are large. */
const NOT_SEARCHED = /^(node_modules|\.git)$/;

/** The git repository that holds `cwd`, or else `cwd` itself. */
export function projectOf(cwd: string): string {
  for (let folder = cwd; folder !== '/'; folder = dirname(folder))
    if (existsSync(join(folder, '.git'))) return folder;
  return cwd;
}

/** The real paths of the folders that the application may write to, with none inside another. */
export function writableFolders({ cwd, writable }: AppPlan): string[] {
  for (const path of writable)
    if (!statSync(path, { throwIfNoEntry: false })?.isDirectory())
      throw new StartupError(`app.writable has ${path}, which is no folder.`);
  const all = [...new Set([projectOf(cwd), ...writable.map((path) => realpathSync(path))])];
  const system = all.find((path) => /^\/(tmp|run|(proc|dev|sys)(\/(?!shm\/).*)?)?$/.test(path));
  if (system)
    throw new StartupError(
      `An episode can't have a private view of ${system}. Name a folder of the application's own in app.cwd and app.writable.`,
    );
  return all.filter((path) => !all.some((other) => other !== path && isWithin(path, other)));
}

/** Plans the overlays for `folders`, each after that of its parent. It makes what they need in `scratch`. */
export function planOverlays(folders: string[], scratch: string, hasUserNamespace: boolean): Overlay[] {
  const mounts = mountPoints();
  let count = 0;
  const newFolder = () => join(scratch, String(count++));
  const plan = (path: string): Overlay[] => {
    if (!mounts.some((mount) => mount !== path && isWithin(mount, path))) {
      const owned = newFolder();
      const isNeeded = hasUserNamespace && copyForeign(path, owned);
      return [{ path, lowers: isNeeded ? [owned, path] : [path] }];
    }
    // An overlay shows no mount beneath its folder, such as a volume. So each child gets an overlay of its own.
    const copy = newFolder();
    return [{ path, lowers: [copy] }, ...copyTop(path, copy).flatMap(plan)];
  };
  return folders.flatMap(plan);
}

function mountPoints(): string[] {
  const unescaped = (path = '') =>
    path.replace(/\\(\d{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));
  return readFileSync('/proc/self/mountinfo', 'utf8')
    .trim()
    .split('\n')
    .map((line) => unescaped(line.split(' ')[4]));
}

/** Copies a folder's files and symlinks, with an empty folder for each of its own. Gives those that can be read. */
function copyTop(folder: string, copy: string): string[] {
  mkdirSync(copy);
  const children: string[] = [];
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const from = join(folder, entry.name);
    const to = join(copy, entry.name);
    if (entry.isSymbolicLink()) symlinkSync(readlinkSync(from), to);
    else if (entry.isFile() && may(from, constants.R_OK)) copyFile(from, to);
    else if (entry.isDirectory()) {
      mkdirSync(to);
      if (may(from, constants.R_OK | constants.X_OK)) children.push(from);
    }
  }
  return children;
}

/**
 * A user namespace knows only one user and one group, and an overlay can't copy up what belongs to another. So `copy`
 * gets a folder of our own for each such folder, and each such file that we may write. Tells whether there was any.
 */
function copyForeign(path: string, copy: string, searches = true): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  const isForeign = stats?.uid !== process.getuid?.() || stats?.gid !== process.getgid?.();
  if (stats?.isFile() && isForeign && may(path, constants.R_OK | constants.W_OK)) {
    mkdirSync(dirname(copy), { recursive: true });
    copyFile(path, copy);
    return true;
  }
  if (!stats?.isDirectory() || !may(path, constants.R_OK | constants.X_OK)) return false;
  if (isForeign) mkdirSync(copy, { recursive: true });
  const names = searches ? readdirSync(path) : [];
  const found = names.filter((name) =>
    copyForeign(join(path, name), join(copy, name), !NOT_SEARCHED.test(name)),
  );
  return isForeign || found.length > 0;
}

function copyFile(from: string, to: string): void {
  const { atime, mtime } = statSync(from);
  copyFileSync(from, to, constants.COPYFILE_FICLONE);
  utimesSync(to, atime, mtime);
}

function may(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

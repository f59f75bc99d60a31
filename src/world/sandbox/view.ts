import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { quote, StartupError } from '../../protocol/errors.js';

/** Where a command's root stands in its holder. */
export const BOX = '/box';
/** The one disk, with all that a command can write. */
export const DISK = '/episode';
export const WORK = `${DISK}/work`;
export const FOLDERS = ['work', 'home', 'tmp', 'shm'].map((name) => `${DISK}/${name}`);

// Not all of /usr, since images keep applications in /usr/src.
const PARTS = ['bin', 'sbin', 'lib', 'lib32', 'lib64', 'libexec', 'include', 'share'];
const SYSTEM = [
  ...['/', '/usr/', '/usr/local/'].flatMap((prefix) => PARTS.map((part) => prefix + part)),
  '/etc/alternatives',
  '/etc/ld.so.cache',
  // Debian keeps parts of these programs and libraries here.
  ...(existsSync('/etc') ? readdirSync('/etc') : []).flatMap((name) =>
    /^(java-.+|R|fonts|protocols|services|mime\.types)$/.test(name) ? `/etc/${name}` : [],
  ),
];
const DEVICES = ['null', 'zero', 'full', 'random', 'urandom'].map((name) => `/dev/${name}`);
const LINKS = {
  '/tmp': `.${DISK}/tmp`,
  '/dev/shm': `${DISK}/shm`,
  '/dev/fd': '/proc/self/fd',
  '/dev/stdin': '/proc/self/fd/0',
  '/dev/stdout': '/proc/self/fd/1',
  '/dev/stderr': '/proc/self/fd/2',
};

export const FILES = {
  '/etc/passwd': `sandbox:x:1000:1000::${DISK}/home:/bin/sh\n`,
  '/etc/group': 'sandbox:x:1000:\n',
  '/etc/hosts': '127.0.0.1 localhost sandbox\n::1 localhost\n',
};

export const isWithin = (path: string, folder: string): boolean =>
  `${path}/`.startsWith(`${folder}/`.replace('//', '/'));

/** bubblewrap's arguments for the system's programs and libraries, under `root`. */
export function system(root: string): string[] {
  return SYSTEM.filter(existsSync).flatMap((path) =>
    lstatSync(path).isSymbolicLink()
      ? ['--symlink', readlinkSync(path), root + path]
      : ['--ro-bind', path, root + path],
  );
}

/** bubblewrap's arguments for one more of the host's programs, at its own path. */
export function program(path: string): string[] {
  return SYSTEM.some((folder) => isWithin(path, folder))
    ? []
    : [...foldersUnder('', dirname(path)), '--ro-bind', path, path];
}

/** bubblewrap's arguments for all that a command sees. `FILES` are read from the descriptors from `firstFile` on. */
export function view(diskMb: number, shown: string[], firstFile: number): string[] {
  const paths = [...new Set(shown.map(checked))];
  const outermost = paths.filter(
    (path) =>
      ![...SYSTEM, ...paths].some((other) => other !== path && isWithin(path, other)) &&
      !SYSTEM.includes(path),
  );
  const own = process.cwd();
  const hidden = SYSTEM.some((path) => isWithin(own, path)) ? ['--tmpfs', BOX + own] : [];
  const inOwn = hidden.length > 0 ? paths.filter((path) => isWithin(path, own)) : [];
  return [
    ...['--tmpfs', BOX, ...folders('/usr/local', '/etc', '/dev', '/proc'), ...system(BOX), ...hidden],
    ...DEVICES.flatMap((path) => ['--dev-bind', path, BOX + path]),
    ...Object.keys(FILES).flatMap((path, index) => [
      '--perms',
      '0644',
      '--file',
      `${firstFile + index}`,
      BOX + path,
    ]),
    ...['--size', `${diskMb * 2 ** 20}`, '--tmpfs', BOX + DISK, ...folders(...FOLDERS)],
    ...Object.entries(LINKS).flatMap(([path, target]) => ['--symlink', target, BOX + path]),
    ...[...outermost, ...inOwn].flatMap((path) => {
      const place = isWithin(path, '/tmp') ? DISK + path : path;
      return [...folders(dirname(place)), '--ro-bind', path, BOX + place];
    }),
    ...(hidden.length > 0 ? ['--remount-ro', BOX + own] : []),
    ...['--remount-ro', BOX],
  ];
}

/** With their parents, which bubblewrap would make for their owner alone. */
function foldersUnder(root: string, path: string): string[] {
  return path === '/' ? [] : [...foldersUnder(root, dirname(path)), '--dir', root + path];
}

const folders = (...paths: string[]) => paths.flatMap((path) => foldersUnder(BOX, path));

function checked(given: string): string {
  const path = resolve(given);
  const fail = (cause: string) => new StartupError(`The sandbox can't show ${quote(path)}: ${cause}.`);
  if (!statSync(path, { throwIfNoEntry: false })) throw fail('it does not exist');
  if (isWithin(process.cwd(), realpathSync(path)))
    throw fail(
      "it holds the server's working folder, with its settings and store. Name only the parts that are needed",
    );
  if (path === '/tmp' || ['/proc', '/dev', DISK].some((each) => isWithin(path, each)))
    throw fail('it has its own');
  return path;
}

import { closeSync, existsSync, openSync, readdirSync, readSync, realpathSync, statSync } from 'node:fs';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import type { Program } from '../processes/process-tree.js';

const isFile = (path: string) => existsSync(path) && statSync(path).isFile();

/** As a shell would find it. */
export function locate(command: string, path = process.env.PATH ?? ''): string | undefined {
  const folders = command.includes('/') ? ['.'] : path.split(delimiter);
  return folders.map((folder) => resolve(folder, command)).find(isFile);
}

/** A host's program as a sandbox can run it, with what that must show: its files, interpreter and packages. */
export function hosted({ command, args = [], env = {}, cwd = '.' }: Partial<Program> & { command: string }) {
  const found = locate(command.includes('/') ? resolve(cwd, command) : command, env.PATH);
  const interpreter = found && interpreterOf(found, env.PATH);
  const programs = [found, interpreter].flatMap((path) => (path ? runnable(path) : []));
  const placed = args.map((each) =>
    each.length < 4096 && isFile(resolve(cwd, each)) ? realpathSync(resolve(cwd, each)) : each,
  );
  const files = placed.filter((each) => each.startsWith('/') && isFile(each));
  return {
    command: programs[0] ?? command,
    args: placed,
    /** For `#!/usr/bin/env NAME`. */
    PATH: [...programs.slice(1).map(dirname), env.PATH ?? '/usr/local/bin:/usr/bin:/bin'].join(delimiter),
    shown: [...programs, ...files].flatMap(needsOf),
  };
}

const isInVenv = (path: string) => existsSync(join(dirname(path), '../pyvenv.cfg'));

/** Python finds its virtual environment by the link that it was started through. */
const runnable = (path: string) => (isInVenv(path) ? path : realpathSync(path));

/** The program that a script's first line names. */
export function shebangOf(script: string): string | undefined {
  const file = openSync(script, 'r');
  const head = Buffer.alloc(256);
  readSync(file, head);
  closeSync(file);
  return /^#! *(?:\S*\/env +(?:-S +)?)?(\S+)/.exec(head.toString())?.[1];
}

function interpreterOf(script: string, path?: string): string | undefined {
  const name = shebangOf(script);
  return name && locate(name, path);
}

function hasSharedNode(prefix: string): boolean {
  const lib = join(prefix, 'lib');
  return existsSync(lib) && readdirSync(lib).some((name) => name.startsWith('libnode.so'));
}

function needsOf(path: string): string[] {
  const prefix = dirname(dirname(path));
  if (isInVenv(path)) return [prefix, ...needsOf(realpathSync(join(prefix, 'bin/python')))];
  if (/^python[\d.]*$/.test(basename(path))) return [dirname(path), join(prefix, 'lib')].filter(existsSync);
  // conda's Node is a small program beside its shared libraries.
  if (basename(path) === 'node' && hasSharedNode(prefix)) return [path, join(prefix, 'lib')];
  if (!/\.[cm]?[jt]s$|\/node_modules\//.test(path)) return [path];
  const needs = [path];
  for (let folder = dirname(path); folder !== '/'; folder = dirname(folder))
    needs.push(join(folder, 'node_modules'), join(folder, 'package.json'));
  return needs.filter(existsSync);
}

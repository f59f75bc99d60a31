// Reads a layer of an episode's files. Nothing here follows a symlink, which would lead to the host's own files.
import { lstatSync, readdirSync, readlinkSync, type BigIntStats } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Layer } from '../../runtime/enclosure.js';

export interface Entry {
  /** `other` is a socket, a pipe or a device. */
  kind: 'file' | 'folder' | 'link' | 'other';
  /** The host's path to it. */
  source: string;
  stats: BigIntStats;
  /** Changes whenever it is written. */
  stamp: string;
  /** A link's. */
  target?: string;
}

/** Each path of a layer that may differ from the real folder, with what is there. A deleted one has nothing. */
export type Touched<Each extends Entry = Entry> = Map<string, Each | undefined>;

function entryAt(source: string): Entry | undefined {
  const stats = lstatSync(source, { bigint: true, throwIfNoEntry: false });
  if (!stats) return undefined;
  const kind = stats.isFile()
    ? 'file'
    : stats.isDirectory()
      ? 'folder'
      : stats.isSymbolicLink()
        ? 'link'
        : 'other';
  const stamp = kind === 'folder' ? `${stats.mode}` : `${stats.ino} ${stats.size} ${stats.ctimeNs}`;
  return { kind, source, stats, stamp, target: kind === 'link' ? readlinkSync(source) : undefined };
}

/** What is at `path` below `root`, if only folders lead there. */
export function entryIn(root: string, path: string): Entry | undefined {
  const parent = dirname(path);
  return parent === '.' || entryIn(root, parent)?.kind === 'folder' ? entryAt(join(root, path)) : undefined;
}

/** What a layer has at `path` before anything is written. */
export function originalAt(layer: Layer, path: string): Entry | undefined {
  return layer.isOverlay ? entryIn(layer.path, path) : undefined;
}

/** A folder that its owner has closed to us counts as empty. */
function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (/^(EACCES|ENOENT)$/.test((error as NodeJS.ErrnoException).code ?? '')) return [];
    throw error;
  }
}

/** It looks only where something was written, so its cost doesn't grow with the real folder. */
export function touchedIn(layer: Layer): Touched {
  const touched: Touched = new Map();
  const realNamesIn = (path: string) =>
    layer.isOverlay && (path === '' || originalAt(layer, path)?.kind === 'folder')
      ? namesIn(join(layer.path, path))
      : [];
  const noteGoneFrom = (folder: string, kept = new Set<string>()) => {
    for (const name of realNamesIn(folder).filter((each) => !kept.has(each))) {
      touched.set(join(folder, name), undefined);
      noteGoneFrom(join(folder, name));
    }
  };
  const walk = (folder: string) => {
    const written = namesIn(join(layer.written, folder));
    if (folder === '' && written.length === 0) return;
    // An overlay marks a folder that was made anew by an attribute that Node can't read, so the listings are compared.
    if (layer.isOverlay) noteGoneFrom(folder, new Set(namesIn(join(layer.view, folder))));
    for (const path of written.map((name) => join(folder, name))) {
      const entry = layer.mounts.includes(path) ? undefined : entryAt(join(layer.view, path));
      if (!entry) continue;
      touched.set(path, entry);
      if (entry.kind === 'folder') walk(path);
      else noteGoneFrom(path);
    }
  };
  walk('');
  return touched;
}

import { chmod, mkdir, readFile, rm, symlink, utimes, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Layer } from '../../runtime/enclosure.js';
import { entryIn, originalAt, touchedIn, type Entry, type Touched } from './tree.js';

type Saved = Entry & { content?: Buffer };

/** All that has been written to one layer, to which that layer or another like it can be put back. */
export type Snapshot = Touched<Saved>;

export async function snapshotOf(layer: Layer): Promise<Snapshot> {
  const snapshot: Snapshot = touchedIn(layer);
  for (const entry of snapshot.values())
    if (entry?.kind === 'file') entry.content = await readFile(entry.source);
  return snapshot;
}

/** It writes through the application's own view, and in place, so that a file that is held open stays the same file. */
export async function restore(layer: Layer, snapshot: Snapshot): Promise<void> {
  const wantedAt = (path: string): Saved | undefined =>
    snapshot.has(path) ? snapshot.get(path) : originalAt(layer, path);
  // A folder sorts before all that is in it.
  for (const path of [...new Set([...touchedIn(layer).keys(), ...snapshot.keys()])].sort()) {
    if (dirname(path) !== '.' && wantedAt(dirname(path))?.kind !== 'folder') continue;
    const wanted = wantedAt(path);
    const found = entryIn(layer.view, path);
    if (found?.kind === wanted?.kind && found?.stamp === wanted?.stamp) continue;
    const place = join(layer.view, path);
    const isKept =
      found?.kind === wanted?.kind &&
      (found?.kind === 'folder' || (found?.kind === 'file' && found.stats.nlink === 1n));
    if (found && !isKept) await rm(place, { recursive: true });
    if (wanted) await make(place, wanted, isKept);
  }
}

async function make(
  place: string,
  { kind, source, stats, target = '', content }: Saved,
  exists: boolean,
): Promise<void> {
  if (kind === 'link') return symlink(target, place);
  if (kind === 'other') return;
  if (kind === 'file') await writeFile(place, content ?? (await readFile(source)));
  else if (!exists) await mkdir(place);
  await chmod(place, Number(stats.mode) & 0o7777);
  if (kind === 'file') await utimes(place, stats.atime, stats.mtime);
}

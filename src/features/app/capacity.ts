import { readdirSync, readFileSync } from 'node:fs';
import { freemem } from 'node:os';
import type { Deployment } from './deployment.js';
import { anonymousBytesOf } from './runtime/proc.js';
import type { Capacity } from './services/service.js';

/** The rest is left to PostgreSQL, the server's own growth and whatever else the machine runs. */
const USABLE_SHARE = 0.75;
/** An episode's Redis, its holder, and the kernel's tables for them. */
const OVERHEAD_BYTES = 10 * 2 ** 20;
/** How much of its parent's memory a clone is expected to write to, and how much a new start is expected to grow. */
const CLONE_SHARE = 0.2;
const FRESH_SHARE = 1.5;
/** With no `/proc` to measure by. */
const UNMEASURED_BYTES = 300 * 2 ** 20;
/** The descriptors for an episode's trainer, and for the connections that its application opens as it works. */
const LATER_DESCRIPTORS = 12;

/** How many episodes like that of `first` can be open at once, and what bounds that. */
export async function capacityFor(first: Deployment): Promise<Capacity> {
  const ofServices = await Promise.all(
    first.blueprint.sources.map(async (each) => (await each.capacity?.()) ?? []),
  );
  const bounds = [byMemory(first), ...byDescriptors(first), ...ofServices.flat()];
  const least = bounds.reduce((a, b) => (b.episodes < a.episodes ? b : a));
  return { ...least, episodes: Math.max(1, Math.floor(least.episodes)) };
}

function byMemory({ enclosure, blueprint }: Deployment): Capacity {
  const sizes = enclosure.pids().map((pid) => anonymousBytesOf(`${enclosure.proc}/${pid}`));
  const bytes = sizes.reduce((sum, each) => sum + each, 0) || UNMEASURED_BYTES;
  const perEpisode = OVERHEAD_BYTES + bytes * (blueprint.parent ? CLONE_SHARE : FRESH_SHARE);
  // The first follows a container's limit.
  const available = Math.min(process.availableMemory(), freemem());
  return { episodes: 1 + (available * USABLE_SHARE) / perEpisode, bound: 'the free memory' };
}

function byDescriptors({ application }: Deployment): Capacity[] {
  if (process.platform !== 'linux') return [];
  const limit = Number(
    /^Max open files +(\d+)/m.exec(readFileSync('/proc/self/limits', 'utf8'))?.[1] ?? Infinity,
  );
  const free = limit - readdirSync('/proc/self/fd').length;
  // Each socket of the application's may have another behind it, to its service.
  const perEpisode = 2 * application.ports.count + LATER_DESCRIPTORS;
  return [{ episodes: free / perEpisode, bound: 'the limit of open files (ulimit -n)' }];
}

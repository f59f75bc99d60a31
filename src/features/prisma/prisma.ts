import type { Extension } from '../../engine/definition/extension.js';
import type { Mode } from '../../protocol/wire.js';
import { StartupError } from '../../protocol/errors.js';
import { resourcesBehind } from '../../world/episode-resource.js';
import { frames, type World } from '../../world/world.js';

interface DataLoader {
  options: object;
  constructor: new (options: object) => DataLoader;
}

interface PrismaClient {
  _requestHandler: { dataloader?: DataLoader };
}

export function prismaExtension(mode: Mode): Extension {
  return mode === 'simulation' ? { onBuilt: ({ singletons }) => keepPrismaApart(singletons) } : {};
}

/**
 * Prisma merges the lookups and transactions of one tick, and sends them all as the first caller: to that episode's
 * database. So each client among `providers`, or in a field of one, gets a batcher for each episode.
 */
function keepPrismaApart(providers: unknown[]): void {
  const objects = providers.filter(isShared);
  const fields = objects.flatMap((each) =>
    Object.values(Object.getOwnPropertyDescriptors(each)).map(({ value }) => value as unknown),
  );
  for (const client of [...objects, ...fields.filter(isShared)].filter(isPrismaClient)) {
    const handler = client._requestHandler;
    const shared = handler.dataloader;
    if (!shared?.options)
      throw new StartupError(
        "This release of Prisma can't be shared by episodes, since it merges their queries. List the client's class in fakes with useClass, so that each episode builds its own.",
      );
    const own = new WeakMap<World, DataLoader>();
    const get = () => {
      const world = frames.getStore()?.world;
      if (world && !own.has(world)) own.set(world, new shared.constructor(shared.options));
      return world ? own.get(world) : shared;
    };
    Object.defineProperty(handler, 'dataloader', { get, configurable: true });
  }
}

/** A collection may be large, and a `useClass` fake is each episode's own already. */
function isShared(value: unknown): value is object {
  return (
    typeof value === 'object' && value !== null && !(Symbol.iterator in value) && !resourcesBehind.has(value)
  );
}

/** A mock that claims to have every property has no object here. */
function isPrismaClient(value: object): value is PrismaClient {
  return '_requestHandler' in value && '$transaction' in value && typeof value._requestHandler === 'object';
}

import type { FactoryProvider, Type } from '@nestjs/common';
import { EpisodeResource, resourcesBehind } from '../../world/episode-resource.js';
import { frames, type World } from '../../world/world.js';
import { makerOf, type Maker } from './maker.js';

const ENDING = ['onModuleDestroy', 'beforeApplicationShutdown', 'onApplicationShutdown'] as const;

type Fake = Partial<
  Record<'onModuleInit' | 'onApplicationBootstrap' | (typeof ENDING)[number], () => unknown>
>;

/** A `useClass` fake: one for each episode, behind one stand-in that every singleton can hold. */
export class EpisodeFake extends EpisodeResource<Fake> {
  readonly maker: FactoryProvider<Maker<object>>;
  readonly spareMaker: FactoryProvider<Maker<object>>;
  private readonly byWorld = new WeakMap<World, Maker<Fake>>();

  constructor(readonly type: Type) {
    super();
    this.maker = makerOf(type);
    this.spareMaker = makerOf(type);
  }

  get [Symbol.toStringTag](): string {
    return this.type.name;
  }

  /** Before any resource opens. The fake is built at its first use, so that one fake's constructor can use another. */
  prepare(world: World, make: Maker<Fake>): void {
    let made: Fake | undefined;
    this.byWorld.set(world, () => (made ??= make()));
  }

  async open(): Promise<Fake> {
    const fake = this.ofCallingEpisode() as Fake;
    await fake.onModuleInit?.();
    return fake;
  }

  override async close(fake: Fake): Promise<void> {
    for (const hook of ENDING) await fake[hook]?.();
  }

  /** Leads to the calling episode's fake and, outside any episode, to `spare`. */
  standIn(spare: object): object {
    const current = () => this.ofCallingEpisode() ?? spare;
    // A method that a singleton has taken off the object still finds its episode when it is called.
    const late = (method: object, key: string | symbol) =>
      new Proxy(method, {
        apply: (_method, _this, args) => {
          const target = current();
          return Reflect.apply(Reflect.get(target, key) as () => unknown, target, args) as unknown;
        },
      });
    const standIn = new Proxy(Object.create(this.type.prototype as object) as object, {
      get: (_, key) => {
        const value: unknown = Reflect.get(current(), key);
        return typeof value === 'function' && key !== 'constructor' ? late(value, key) : value;
      },
      set: (_, key, value) => Reflect.set(current(), key, value),
      has: (_, key) => Reflect.has(current(), key),
      deleteProperty: (_, key) => Reflect.deleteProperty(current(), key),
      ownKeys: () => Reflect.ownKeys(current()),
      getOwnPropertyDescriptor: (_, key) => {
        const descriptor = Reflect.getOwnPropertyDescriptor(current(), key);
        return descriptor && { ...descriptor, configurable: true };
      },
    });
    resourcesBehind.set(standIn, this);
    return standIn;
  }

  private ofCallingEpisode(): Fake | undefined {
    const world = frames.getStore()?.world;
    return world && this.byWorld.get(world)?.();
  }
}

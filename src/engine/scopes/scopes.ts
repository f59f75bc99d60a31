import { Scope as NestScope } from '@nestjs/common';
import { ContextIdFactory, type ContextId, type ModuleRef } from '@nestjs/core';
import { andThen, type Awaitable, type Caller, type Hooks } from '../../authoring/hooks.js';
import type { Seed } from '../../protocol/wire.js';
import { hasAmbientEffects } from '../../world/effects/effect.js';
import { frames, World } from '../../world/world.js';
import type { EpisodeFake } from './episode-fake.js';
import type { Maker } from './maker.js';
import { Worlds } from './worlds.js';

/** What Nest's `REQUEST` gives a provider of an instance. */
export interface ScopedRequest {
  user?: unknown;
  caller: Caller;
}

/** The guards, interceptors, pipes and filters that Nest has built, by their class. */
export type Enhancers = ReadonlyMap<unknown, object>;

export interface InstanceParts {
  make: Maker<Hooks>;
  enhancers: Enhancers;
}

type Lifecycle = Partial<Record<(typeof STARTING | typeof ENDING)[number], () => unknown>>;

const STARTING = ['onModuleInit', 'onApplicationBootstrap'] as const;
const ENDING = ['onModuleDestroy', 'beforeApplicationShutdown', 'onApplicationShutdown'] as const;

/** A guard may change its `user`, so each call has a copy. */
export function userOf({ claims }: Caller): unknown {
  return claims && structuredClone(claims);
}

/** One instance, with the providers and fakes that are its own. */
export class Scope {
  target!: Hooks;
  enhancers!: Enhancers;
  /** Set where a provider is built for each instance. */
  request?: ScopedRequest;
  /** Whether its calls run in frames, so that whatever they start finds `world`. */
  isFramed = false;

  constructor(readonly world: World) {}

  /** Makes `caller` the one that `REQUEST` shows. */
  enter(caller: Caller): void {
    if (this.request) Object.assign(this.request, { user: userOf(caller), caller });
  }

  async callFakes(hooks: typeof STARTING | typeof ENDING = ENDING): Promise<void> {
    for (const hook of hooks)
      for (const get of this.world.fakes.values()) await (get() as Lifecycle)[hook]?.();
  }
}

/** Opens a scope for each instance of one environment. */
export class Scopes {
  /** The values of providers that are singletons. */
  private readonly singletons = new Map<symbol, unknown>();

  constructor(
    private readonly moduleRef: ModuleRef,
    private readonly partsToken: symbol,
    private readonly fakes: EpisodeFake[],
    readonly worlds: Worlds,
  ) {}

  /** Whether an instance has state that its class's `snapshot` can't reach. */
  get hasOwnWorld(): boolean {
    return this.fakes.length > 0 || this.worlds.needFrames;
  }

  /** Synchronous where nothing is built for an instance but the class itself. `waitMs` is for a database's copy. */
  open(caller: Caller, seed: Seed, waitMs: number): Awaitable<Scope> {
    const world = this.worlds.create(seed);
    const scope = new Scope(world);
    let context: ContextId | undefined;
    const resolve = <T>(token: symbol): Awaitable<T> => {
      if (this.isSingleton(token)) return this.singletons.get(token) as T;
      if (!context) {
        scope.request = { user: userOf(caller), caller };
        this.moduleRef.registerRequestByContextId(scope.request, (context = ContextIdFactory.create()));
      }
      return this.moduleRef.resolve<T>(token, context, { strict: false });
    };
    const build = () =>
      andThen(resolve<InstanceParts>(this.partsToken), ({ make, enhancers }) =>
        Object.assign(
          scope,
          { target: make(), enhancers },
          { isFramed: this.hasOwnWorld || hasAmbientEffects() },
        ),
      );
    if (!this.hasOwnWorld) return build();

    return frames.run({ world, phase: 'build' }, async () => {
      try {
        await this.worlds.enter(world, waitMs);
        for (const fake of this.fakes)
          world.fakes.set(fake, once(await resolve<Maker<object>>(fake.maker.provide as symbol)));
        await scope.callFakes(STARTING);
        return await build();
      } catch (error) {
        await world.end();
        throw error;
      }
    });
  }

  private isSingleton(token: symbol): boolean {
    if (this.singletons.has(token)) return true;
    if (this.moduleRef.introspect(token).scope !== NestScope.DEFAULT) return false;
    this.singletons.set(token, this.moduleRef.get(token, { strict: false }));
    return true;
  }
}

/** On first use, so that one fake's constructor can use another in any order. */
function once(make: Maker<object>): Maker<object> {
  let made: object | undefined;
  return () => (made ??= make());
}

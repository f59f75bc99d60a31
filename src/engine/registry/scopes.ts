import { Scope as NestScope } from '@nestjs/common';
import { ContextIdFactory, type ContextId, type ModuleRef } from '@nestjs/core';
import { andThen, type Awaitable, type Caller, type Hooks } from '../../authoring/hooks.js';
import { currentFakes, type EpisodeFake, type OwnFakes } from './episode-fake.js';
import type { Maker } from './maker.js';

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
  fakes?: OwnFakes;

  /** Makes `caller` the one that `REQUEST` shows. */
  enter(caller: Caller): void {
    if (this.request) Object.assign(this.request, { user: userOf(caller), caller });
  }

  /** Whatever `job` starts, however late, reaches this instance's fakes. */
  run<T>(job: () => T): T {
    return this.fakes ? currentFakes.run(this.fakes, job) : job();
  }

  async callFakes(hooks: typeof STARTING | typeof ENDING = ENDING): Promise<void> {
    for (const hook of hooks)
      for (const get of this.fakes?.values() ?? []) await (get() as Lifecycle)[hook]?.();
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
  ) {}

  get hasOwnFakes(): boolean {
    return this.fakes.length > 0;
  }

  /** Synchronous where nothing is built for an instance but the class itself. */
  open(caller: Caller): Awaitable<Scope> {
    const scope = new Scope();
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
        Object.assign(scope, { target: make(), enhancers }),
      );
    if (!this.hasOwnFakes) return build();

    const fakes: OwnFakes = (scope.fakes = new Map<EpisodeFake, Maker<object>>());
    return scope.run(async () => {
      for (const fake of this.fakes)
        fakes.set(fake, once(await resolve<Maker<object>>(fake.maker.provide as symbol)));
      await scope.callFakes(STARTING);
      return build();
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

import { Logger, Scope as NestScope } from '@nestjs/common';
import { ContextIdFactory, type ContextId, type ModuleRef } from '@nestjs/core';
import { andThen, type Awaitable, type Caller, type Hooks } from '../../authoring/hooks.js';
import { messageOf } from '../../protocol/errors.js';
import type { Seed } from '../../protocol/wire.js';
import { frames, World } from '../../world/world.js';
import type { Call } from '../calls/call.js';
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

  constructor(readonly world: World) {}

  /** Makes `caller` the one that `REQUEST` shows. */
  enter(caller: Caller): void {
    if (this.request) Object.assign(this.request, { user: userOf(caller), caller });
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

  /** Synchronous where nothing is built for an instance but the class itself. If it fails or `call` is aborted, all that has opened is closed. */
  open(call: Call, seed: Seed, timeoutS: number): Awaitable<Scope> {
    const { caller } = call;
    const world = this.worlds.create(seed, timeoutS);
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
      andThen(resolve<InstanceParts>(this.partsToken), ({ make, enhancers }) => {
        // Its caller has given up, and so would never close it.
        if (call.interruption) throw call.interruption;
        return Object.assign(scope, { target: make(), enhancers });
      });
    if (!this.worlds.needFrames) return build();

    let ending: Promise<void> | undefined;
    const abandon = () => (ending ??= world.end().catch(logClosing));
    call.signal.addEventListener('abort', () => void abandon());
    return frames.run({ world, phase: 'build', effectLog: call.effectLog }, async () => {
      try {
        for (const fake of this.fakes)
          fake.prepare(world, await resolve<Maker<object>>(fake.maker.provide as symbol));
        for (const resource of this.worlds.resources) await world.open(resource, call.signal);
        for (const fake of this.fakes)
          if (!call.interruption) await fake.current().onApplicationBootstrap?.();
        return await build();
      } catch (error) {
        await abandon();
        throw error;
      }
    });
  }

  /** Closes what is still open at a shutdown, within `seconds`. */
  async closeAll(seconds: number): Promise<void> {
    await Promise.all([...this.worlds.live].map((world) => world.hurry(seconds).catch(logClosing)));
  }

  private isSingleton(token: symbol): boolean {
    if (this.singletons.has(token)) return true;
    if (this.moduleRef.introspect(token).scope !== NestScope.DEFAULT) return false;
    this.singletons.set(token, this.moduleRef.get(token, { strict: false }));
    return true;
  }
}

/** For a failure that no caller is left to hear of. */
function logClosing(error: unknown): void {
  new Logger('resources').error(`close failed: ${messageOf(error)}`);
}

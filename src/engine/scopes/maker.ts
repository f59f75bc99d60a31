import { Scope, type FactoryProvider, type Type } from '@nestjs/common';
import { StartupError } from '../../protocol/errors.js';
import { dependenciesOf, tokenOf } from './dependencies.js';
import type { GraphModule, ModuleGraph, Wrapper } from './module-graph.js';

export type Maker<T> = () => T;

/** A provider of a function that builds `target`. Where its dependencies are singletons, an instance costs no more than `new`. */
export function makerOf(target: Type): FactoryProvider<Maker<object>> {
  const { parameters, properties } = dependenciesOf(target);
  const untyped = parameters.findIndex(({ token }) => !token || token === Object);
  if (untyped >= 0) {
    throw new StartupError(
      `Parameter ${untyped + 1} of ${target.name}'s constructor has no class as its type. Import the class without "type", or add @Inject(token).`,
    );
  }
  return {
    // Nest names the token in its message about a missing provider, so the token names the class.
    provide: Symbol(target.name),
    inject: [...parameters, ...properties].map(({ token, optional }) => ({ token, optional })),
    useFactory: (...values: unknown[]) => {
      const args = values.slice(0, parameters.length);
      const injected = Object.fromEntries(
        properties
          .map(({ key }, i) => [key, values[parameters.length + i]] as const)
          .filter(([, value]) => value !== undefined),
      );
      return () => Object.assign(new target(...args) as object, injected);
    },
  };
}

/** Nest would give a singleton's transient dependency to every instance. A request's scope has it built for each. */
export function scopeForTransients(
  graph: ModuleGraph,
  module: GraphModule,
  { provide, inject = [] }: FactoryProvider,
): void {
  const wrapper = module.providers.get(provide) as Wrapper;
  if (inject.some((each) => graph.visible(module, tokenOf(each))?.isTransient)) wrapper.scope = Scope.REQUEST;
}

import type { InjectionToken } from '@nestjs/common';
import { StartupError } from '../../protocol/errors.js';
import type { ScannedModules } from '../definition/extension.js';
import { nameOfToken } from './dependencies.js';
import { wrappersOf, type GraphModule, type ModuleGraph, type Wrapper } from './module-graph.js';

/** The part of an application that one environment reaches, and what it shares with the rest. */
export class EnvironmentModules implements ScannedModules {
  /** The environment's own module first, and then all that it imports. */
  readonly modules: Set<GraphModule>;

  constructor(
    readonly graph: ModuleGraph,
    readonly own: GraphModule,
    /** Such as `environment "shop"`. */
    readonly name: string,
  ) {
    this.modules = graph.below([own]);
  }

  ownersOf(token: InjectionToken): GraphModule[] {
    return [...this.modules].filter(
      ({ providers, injectables }) => providers.has(token) || injectables.has(token),
    );
  }

  /** Lets every module that lacks `token` inject the environment's own. */
  offer(token: InjectionToken): void {
    const wrapper = this.own.providers.get(token) as Wrapper;
    for (const module of this.modules)
      if (!this.graph.visible(module, token)) this.graph.lend(wrapper, module);
  }

  injects(token: InjectionToken, type: unknown): boolean {
    const provider = this.own.providers.get(token);
    if (!provider || provider.metatype !== type) return false;
    const others = wrappersOf(this.modules).filter((each) => each !== provider);
    return this.graph.injectedBy(others).has(provider);
  }

  /** A class that injects a faked token must start in production too, however deep the real provider is. */
  exposeToEnvironment(token: InjectionToken): void {
    const real = this.ownersOf(token)[0]?.providers.get(token);
    if (real && !this.graph.visible(this.own, token)) this.graph.lend(real, this.own);
  }

  /** Every provider that is built for the environment: its modules' own, and a host's that they inject. */
  providers(): Wrapper[] {
    return [...this.graph.injectedBy(wrappersOf(this.modules))];
  }

  /** Stops the start where replacing `token` would reach a host or another mount, or would leave the real one in reach. */
  requirePrivate(token: InjectionToken, owners: GraphModule[]): void {
    const { graph, own, modules } = this;
    const others = graph.modules.filter((module) => !modules.has(module));
    const importedByOthers = graph.below(others, own);
    const injectedByOthers = [...graph.injectedBy(wrappersOf(others), own)].filter(
      (wrapper) => wrapper.token === token,
    );
    const shared =
      owners.find(
        (module) => importedByOthers.has(module) || injectedByOthers.some(({ host }) => host === module),
      ) ??
      this.providers().find(({ token: each, host }) => each === token && host && !modules.has(host))?.host;
    if (!shared) return;
    throw new StartupError(
      `The fake for ${nameOfToken(token)} can't be kept to ${this.name}, which shares that provider of ${shared.name} with the host application or another environment. ` +
        `Run this simulation in a server of its own, with ${shared.name} among its imports, or give it its own copy of that module.`,
    );
  }
}

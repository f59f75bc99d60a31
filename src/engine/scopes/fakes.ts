import type { FactoryProvider, InjectionToken, Provider } from '@nestjs/common';
import type { Override } from '../../authoring/decorators.js';
import { StartupError } from '../../protocol/errors.js';
import { EpisodeResource } from '../../world/episode-resource.js';
import { dependenciesOf, nameOfToken, tokenOf } from './dependencies.js';
import { EpisodeFake } from './episode-fake.js';
import type { EnvironmentModules } from './environment-modules.js';
import { scopeForTransients, type Maker } from './maker.js';
import type { GraphModule, Wrapper } from './module-graph.js';

/** Checks the form of `fakes` in both modes, so that a fault does not wait for training. */
export function checkFakes(fakes: Override[]): void {
  if (!Array.isArray(fakes)) throw new StartupError('fakes must be a list. It is used in simulation only.');
  fakes.forEach((fake, index) => {
    const given = fake as Partial<Record<'provide' | 'useClass' | 'useFactory', unknown>> | undefined;
    if (!given?.provide || !(given.useClass || given.useFactory || 'useValue' in given)) {
      throw new StartupError(
        `Entry ${index + 1} of fakes must be { provide: Real, useClass: Fake }, or have useValue or useFactory.`,
      );
    }
    if (fakes.findIndex(({ provide }) => provide === fake.provide) < index)
      throw new StartupError(`fakes has ${nameOfToken(fake.provide)} twice. Keep one.`);
  });
}

/** Replaces providers in one environment's modules, before Nest has built any. */
export class Replacer {
  /** The providers that were put in, which `@ProductionOnly` on a parent class doesn't concern. */
  readonly added = new Set<Wrapper>();
  readonly episodeFakes: EpisodeFake[] = [];
  /** What the new providers inject, by the module that they were put in. */
  private readonly needs: [GraphModule, InjectionToken[]][] = [];

  constructor(private readonly modules: EnvironmentModules) {}

  fake(fake: Override): void {
    const owners = this.modules.ownersOf(fake.provide);
    this.modules.requirePrivate(fake.provide, owners);
    const [home] = owners;
    if (!home) {
      throw new StartupError(
        `The fake for ${nameOfToken(fake.provide)} replaces nothing: no module of ${this.modules.name} provides that token. Import the module that does, or move the entry from fakes to providers.`,
      );
    }
    if (!('useClass' in fake)) return this.replace(fake, owners);
    // A resource keeps its episodes apart by itself.
    if (fake.useClass.prototype instanceof EpisodeResource) return this.replace(fake, owners, fake.useClass);
    const own = new EpisodeFake(fake.useClass);
    this.episodeFakes.push(own);
    for (const maker of [own.maker, own.spareMaker]) this.add(home, maker);
    const useFactory = (makeSpare: Maker<object>) => own.standIn(makeSpare());
    this.replace(
      { provide: fake.provide, inject: [own.spareMaker.provide], useFactory },
      owners,
      fake.useClass,
    );
  }

  /** As Nest's testing module overrides: one for all, and no complaint where it replaces nothing. */
  override(override: Override): void {
    this.replace(override, this.modules.ownersOf(override.provide));
  }

  /** A replacement sees what the real provider saw and, after that, what the environment sees. */
  finish(): void {
    const { graph, own } = this.modules;
    for (const [module, tokens] of this.needs) {
      for (const token of tokens) {
        const wrapper = graph.visible(module, token) ? undefined : graph.visible(own, token);
        if (wrapper) graph.lend(wrapper, module);
      }
    }
    for (const { maker } of this.episodeFakes) {
      const home = this.needs.find(([module]) => module.providers.has(maker.provide))?.[0];
      scopeForTransients(graph, home as GraphModule, maker);
    }
  }

  /** The environment can inject the replacement, however deep the real one was, and by its class too. */
  private replace(override: Override, owners: GraphModule[], alias?: InjectionToken): void {
    const { graph, own } = this.modules;
    const [home] = owners;
    if (!home) return;
    const { provide } = override;
    const source = this.add(home, { ...override, provide: Symbol(`The fake of ${nameOfToken(provide)}`) });
    for (const module of new Set([...owners, own])) {
      graph.lend(source, module);
      this.add(module, { provide, useExisting: source.token });
      const enhancer = module.injectables.get(provide);
      enhancer?.mergeWith({ provide, inject: [source.token], useFactory: (fake: unknown) => fake });
      if (enhancer) this.added.add(enhancer);
    }
    if (alias && !graph.visible(own, alias)) this.add(own, { provide: alias, useExisting: source.token });
  }

  private add(module: GraphModule, provider: Exclude<Provider, new (...args: never[]) => unknown>): Wrapper {
    module.addProvider(provider);
    const wrapper = module.providers.get(provider.provide) as Wrapper;
    const tokens =
      'useClass' in provider
        ? dependenciesOf(provider.useClass).tokens
        : (provider as FactoryProvider).inject?.map(tokenOf);
    this.needs.push([module, tokens ?? []]);
    this.added.add(wrapper);
    return wrapper;
  }
}

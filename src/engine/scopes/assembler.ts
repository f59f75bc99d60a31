import { Scope, type FactoryProvider, type InjectionToken } from '@nestjs/common';
import type { EnvironmentOptions, Override } from '../../authoring/decorators.js';
import { quote, StartupError } from '../../protocol/errors.js';
import type { Mode } from '../../protocol/wire.js';
import { Clock } from '../../world/clock/clock.js';
import { EpisodeResource, resourcesBehind } from '../../world/episode-resource.js';
import { nameOf, type Resource } from '../../world/world.js';
import { nameOfToken } from './dependencies.js';
import type { EpisodeFake } from './episode-fake.js';
import { EnvironmentModules } from './environment-modules.js';
import { Replacer } from './fakes.js';
import { scopeForTransients } from './maker.js';
import { type GraphModule, type ModuleGraph, type Wrapper } from './module-graph.js';
import { refuseProductionOnly } from './production-only.js';
import { Worlds } from './worlds.js';
import type { StartHooks } from '../definition/extension.js';

export interface AssemblyPlan {
  options: EnvironmentOptions;
  mode: Mode;
  /** The tokens of the environment's own `providers`. */
  provided: InjectionToken[];
  /** The providers that each instance is made from. */
  parts: FactoryProvider[];
  overrides: Override[];
  worlds: Worlds;
  hooks: StartHooks[];
}

/** Fits an environment's modules to its mode, between Nest's scan and its first provider. */
export class Assembler {
  readonly warnings: string[] = [];
  episodeFakes: EpisodeFake[] = [];
  private replacements = new Set<Wrapper>();
  private checkBuilt?: () => void;
  private modules?: EnvironmentModules;

  constructor(readonly plan: AssemblyPlan) {}

  assemble(graph: ModuleGraph, own: GraphModule): Promise<void> {
    const { options, mode, parts, overrides } = this.plan;
    const modules = new EnvironmentModules(graph, own, `environment ${quote(String(options.name))}`);
    this.modules = modules;
    modules.offer(Clock);
    const isReplaced = (token: InjectionToken, by: Override[]) => by.some(({ provide }) => provide === token);
    const fakes = mode === 'simulation' ? (options.fakes ?? []) : [];
    for (const token of this.plan.provided) if (!isReplaced(token, fakes)) this.warnOfTwin(modules, token);

    const replacer = new Replacer(modules);
    for (const fake of fakes) if (!isReplaced(fake.provide, overrides)) replacer.fake(fake);
    for (const override of overrides) replacer.override(override);
    replacer.finish();
    if (mode === 'production')
      for (const { provide } of options.fakes ?? []) modules.exposeToEnvironment(provide);
    this.episodeFakes = replacer.episodeFakes;
    this.replacements = replacer.added;
    for (const provider of parts) scopeForTransients(graph, own, provider);

    this.requireSingletons(modules);
    for (const each of this.plan.hooks) each.onScanned?.(modules);

    const real = mode === 'simulation' ? modules.providers().filter((each) => !replacer.added.has(each)) : [];
    this.checkBuilt = () => refuseProductionOnly(real, modules.name);
    this.checkBuilt();
    return this.plan.worlds.beginStart();
  }

  /** The resources among the environment's providers, each after those that it injects. Fakes keep their own order. */
  private resources(): Resource[] {
    const { graph } = this.modules as EnvironmentModules;
    const providers = graph.injectedBy([...this.replacements, ...(this.modules?.providers() ?? [])]);
    return [...providers].flatMap((wrapper) => {
      const value = wrapper.instance as object;
      if (!(value instanceof EpisodeResource)) return resourcesBehind.get(value) ?? [];
      if (wrapper.isDependencyTreeStatic() && !wrapper.isTransient) return value;
      throw new StartupError(
        `${nameOf(value)} is an EpisodeResource, so it must be a singleton: it can't be transient, request-scoped, or inject a request-scoped provider.`,
      );
    });
  }

  /** Once every provider is built. */
  finish(): void {
    this.verify();
    const { worlds, hooks } = this.plan;
    const added: Resource[] = [];
    const built = {
      singletons: this.modules?.providers().map(({ instance }) => instance as unknown) ?? [],
      addResource: (resource: Resource) => void added.push(resource),
      recordEffects: () => void (worlds.recordsEffects = true),
    };
    for (const each of hooks) each.onBuilt?.(built);
    worlds.use([...added, ...this.resources()]);
  }

  /** Checks again, since a factory under another token may have made a `@ProductionOnly` class. */
  private verify(): void {
    if (this.checkBuilt) return this.checkBuilt();
    throw new StartupError(
      'The application runs on another copy of @nestjs/core than openenv-nest does, so fakes would not hold. Run "npm dedupe".',
    );
  }

  /** A scoped one would make the whole server scoped. */
  private requireSingletons({ graph, own }: EnvironmentModules): void {
    const { tasks, toolProviders = [] } = this.plan.options;
    for (const token of [...toolProviders, ...(typeof tasks === 'function' ? [tasks] : [])]) {
      const wrapper = graph.visible(own, token);
      const scoped = wrapper && [...graph.injectedBy([wrapper])].find(({ scope }) => scope === Scope.REQUEST);
      if (!scoped) continue;
      throw new StartupError(
        `${nameOfToken(token)} gives tasks or tools at start, so it can't depend on ${nameOfToken(scoped.token)}, which is built for each instance. Inject that into the environment's class instead.`,
      );
    }
  }

  private warnOfTwin({ own, modules }: EnvironmentModules, token: InjectionToken): void {
    const other = [...modules].find((module) => module !== own && module.providers.has(token));
    if (!other) return;
    this.warnings.push(
      `${nameOfToken(token)} is in providers, but ${other.name} has its own and keeps using it. To replace it in simulation, list it in fakes.`,
    );
  }
}

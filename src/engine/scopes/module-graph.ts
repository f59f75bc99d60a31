import type { DynamicModule, ForwardReference, InjectionToken, Provider, Type } from '@nestjs/common';
import type { NestContainer } from '@nestjs/core';
import { InstanceLoader } from '@nestjs/core/injector/instance-loader.js';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import { Module } from '@nestjs/core/injector/module.js';
import type { Awaitable } from '../../authoring/hooks.js';
import { dependenciesOf, tokenOf } from './dependencies.js';

export type GraphModule = Module;
export type Wrapper = InstanceWrapper;

type Visit = (graph: ModuleGraph, own: Module) => Awaitable<void>;
type Import = Type | DynamicModule | Promise<DynamicModule> | ForwardReference<() => Type>;

const VISIT = Symbol('openenv:before-instances');
let hooked = false;

/**
 * A provider whose `visit` runs once Nest has scanned the application, and before it builds anything.
 * Nest has no hook there, and any provider's own factory would run too late to keep another from being built.
 */
export function beforeInstances(visit: Visit): Provider {
  if (!hooked) hookLoader();
  return { provide: VISIT, useValue: visit };
}

function hookLoader(): void {
  hooked = true;
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is called with its own `this`
  const { createInstancesOfDependencies } = InstanceLoader.prototype;
  InstanceLoader.prototype.createInstancesOfDependencies = async function (this: InstanceLoader, loading) {
    const container = Reflect.get(this, 'container') as NestContainer;
    const visited = [...(loading ?? container.getModules()).values()].filter(({ providers }) =>
      providers.has(VISIT),
    );
    const graph = visited.length > 0 ? await ModuleGraph.of(container) : undefined;
    for (const module of visited)
      await (module.providers.get(VISIT)?.instance as Visit)(graph as ModuleGraph, module);
    return createInstancesOfDependencies.call(this, loading);
  };
}

/** An application's modules, as Nest has scanned them. */
export class ModuleGraph {
  private constructor(
    private readonly container: NestContainer,
    /** What each module lists in `imports`. Nest's own edges also lead to every global module. */
    private readonly declared: Map<Module, Module[]>,
  ) {}

  static async of(container: NestContainer): Promise<ModuleGraph> {
    const modules = container.getModules();
    const declared = new Map<Module, Module[]>();
    for (const [id, module] of modules) {
      const imports = [
        ...((Reflect.getMetadata('imports', module.metatype) ?? []) as Import[]),
        ...((container.getDynamicMetadataByToken(id, 'imports') ?? []) as Import[]),
      ];
      const compiled = await Promise.all(
        imports.map((each) =>
          container.getModuleCompiler().compile('forwardRef' in each ? each.forwardRef() : each),
        ),
      );
      declared.set(
        module,
        compiled.flatMap(({ token }) => modules.get(token) ?? []),
      );
    }
    return new ModuleGraph(container, declared);
  }

  get modules(): Module[] {
    return [...this.declared.keys()];
  }

  get root(): Module | undefined {
    return this.modules.find(({ name }) => name !== 'InternalCoreModule');
  }

  importersOf(module: Module): Module[] {
    return this.modules.filter((each) => this.declared.get(each)?.includes(module));
  }

  /** These modules and all that they import, without going into `avoided`. */
  below(start: Module[], avoided?: Module): Set<Module> {
    const found = new Set(start);
    for (const module of found)
      for (const each of this.declared.get(module) ?? []) if (each !== avoided) found.add(each);
    return found;
  }

  /** These providers and all that they inject, however indirectly, without going into `avoided`. Each comes after what it injects. */
  injectedBy(start: InstanceWrapper[], avoided?: Module): Set<InstanceWrapper> {
    const seen = new Set<InstanceWrapper>();
    const found = new Set<InstanceWrapper>();
    const visit = (wrapper: InstanceWrapper) => {
      if (seen.has(wrapper)) return;
      seen.add(wrapper);
      const { host, inject, metatype } = wrapper;
      for (const token of inject?.map(tokenOf) ?? (metatype ? dependenciesOf(metatype as Type).tokens : [])) {
        const dependency = host && this.visible(host, token);
        if (dependency && dependency.host !== avoided) visit(dependency);
      }
      found.add(wrapper);
    };
    start.forEach(visit);
    return found;
  }

  /** The provider that Nest would inject for `token` in `module`. */
  visible(module: Module, token: InjectionToken): InstanceWrapper | undefined {
    const seen = new Set<Module>();
    const among = (imports: Module[]): InstanceWrapper | undefined => {
      for (const each of imports) {
        if (!each || seen.has(each)) continue;
        seen.add(each);
        const found =
          (each.exports.has(token) ? each.providers.get(token) : undefined) ??
          among([...each.imports].filter((inner) => each.exports.has(inner?.metatype)));
        if (found) return found;
      }
      return undefined;
    };
    return module.providers.get(token) ?? among([...module.imports]);
  }

  /** Lets `module` inject one provider of another module, and none of that module's others. */
  lend(wrapper: InstanceWrapper, module: Module): void {
    const lender = new Module(class Lender {}, this.container);
    lender.providers.set(wrapper.token, wrapper);
    lender.exports.add(wrapper.token);
    module.imports.add(lender);
  }
}

/** A module's providers, enhancers and controllers. */
export function wrappersOf(modules: Iterable<Module>): InstanceWrapper[] {
  return [...modules].flatMap(({ providers, injectables, controllers }) => [
    ...providers.values(),
    ...injectables.values(),
    ...controllers.values(),
  ]);
}

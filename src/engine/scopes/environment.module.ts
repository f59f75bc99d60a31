import {
  Module,
  type DynamicModule,
  type FactoryProvider,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleInit,
  type Type,
} from '@nestjs/common';
import { ModuleRef } from '@nestjs/core';
import {
  environmentOptionsOf,
  type EnvironmentClass,
  type Override,
  type ToolProvider,
} from '../../authoring/decorators.js';
import type { Hooks } from '../../authoring/hooks.js';
import { Tasks, type TaskProvider, type TaskSet } from '../../authoring/tasks/tasks.js';
import { StartupError } from '../../protocol/errors.js';
import type { Mode } from '../../protocol/wire.js';
import { Clock } from '../../world/clock/clock.js';
import { unknownOptions } from '../../authoring/unknown-options.js';
import { Assembler } from './assembler.js';
import { configProvider, OuterConfigModule } from './config.js';
import { Definition } from '../definition/definition.js';
import type { Extension } from '../definition/extension.js';
import { enhancerClassesOf } from '../definition/enhancers.js';
import { checkFakes } from './fakes.js';
import { makerOf, type Maker } from './maker.js';
import { beforeInstances } from './module-graph.js';
import { Scopes, type InstanceParts } from './scopes.js';
import { Worlds } from './worlds.js';

export interface Extras {
  /** The names of the variables that were given to this server alone. */
  given?: readonly string[];
  overrides?: Override[];
  extensions?: Extension[];
  /** Set by a command that brings its own tasks, so that the splits need not exist. */
  skipsSplits?: boolean;
}

/** Holds an environment's providers, and exports its `Definition` and its `Scopes`. */
@Module({})
export class EnvironmentModule implements OnModuleInit, OnApplicationBootstrap, OnApplicationShutdown {
  constructor(private readonly assembler: Assembler) {}

  static for(
    target: EnvironmentClass,
    mode: Mode,
    variables: Record<string, string>,
    { given = [], overrides = [], extensions = [], skipsSplits }: Extras = {},
  ): DynamicModule {
    const options = environmentOptionsOf(target);
    if (!options)
      throw new StartupError(`${target?.name ?? String(target)} is not a class marked with @Environment.`);
    checkFakes(options.fakes ?? []);
    const forMode = <T>(list: T[] | ((mode: Mode) => T[]) = []) =>
      typeof list === 'function' ? list(mode) : list;
    const imports = forMode(options.imports);
    const providers = forMode(options.providers);
    const tasks = mode === 'simulation' ? options.tasks : undefined;
    const enhancers = enhancerClassesOf(target, mode);
    const maker = makerOf(target as Type);
    const parts: FactoryProvider<InstanceParts> = {
      provide: Symbol(`The parts of ${target.name}`),
      inject: [maker.provide, ...enhancers],
      useFactory: (make: Maker<Hooks>, ...built: object[]) => ({
        make,
        enhancers: new Map(built.map((each, index) => [enhancers[index], each])),
      }),
    };
    const provided = providers.map((each) => (typeof each === 'function' ? each : each?.provide));
    const hasImports = imports.length > 0;
    const worlds = new Worlds(options, mode, hasImports);
    const assembler = new Assembler({
      worlds,
      options,
      mode,
      provided,
      parts: [maker, parts],
      overrides,
      hooks: extensions,
    });

    const load = (set: TaskSet) => (skipsSplits ? new Tasks(set) : Tasks.load(set));
    const added = extensions.flatMap(({ ownProviders = [] }) => ownProviders);
    const definition: FactoryProvider<Definition> = {
      provide: Definition,
      inject: [
        'openenv:tasks',
        ...[options, ...extensions].flatMap(({ toolProviders = [] }) => toolProviders),
      ],
      useFactory: async (source: TaskProvider | null, ...toolProviders: ToolProvider[]) => {
        for (const each of extensions) await each.beforeDiscovery?.(toolProviders);
        const discovered = (
          await Promise.all(toolProviders.map(async (each) => each.discoverTools()))
        ).flat();
        const taskSet = await source?.tasks();
        worlds.ignored = taskSet?.ignore;
        return new Definition({
          options,
          mode,
          target,
          extensions,
          hasImports,
          warnings: [...unknownOptions(target, options, taskSet), ...assembler.warnings],
          discovered,
          tasks: source ? await load(taskSet as TaskSet) : undefined,
        });
      },
    };

    return {
      module: EnvironmentModule,
      imports: [...imports, OuterConfigModule.for(imports)],
      providers: [
        configProvider(variables, given),
        typeof tasks === 'function'
          ? { provide: 'openenv:tasks', useExisting: tasks }
          : { provide: 'openenv:tasks', useValue: tasks ? { tasks: () => tasks } : null },
        Clock,
        ...added,
        ...enhancers,
        ...providers,
        maker,
        parts,
        {
          ...definition,
          useFactory: (...given: unknown[]) => worlds.orAbandonStart(definition.useFactory(...given)),
        },
        {
          provide: Scopes,
          inject: [ModuleRef],
          useFactory: (moduleRef: ModuleRef) =>
            new Scopes(moduleRef, parts.provide as symbol, assembler.episodeFakes, worlds),
        },
        { provide: Assembler, useValue: assembler },
        beforeInstances((graph, own) => assembler.assemble(graph, own)),
      ],
      exports: [Definition, Scopes, ...added],
    };
  }

  onModuleInit(): void {
    this.assembler.finish();
  }

  /** Nest calls this after the same hook of everything that this module imports. */
  onApplicationBootstrap(): Promise<void> {
    return this.assembler.plan.worlds.endStart();
  }

  onApplicationShutdown(): Promise<void> {
    return this.assembler.plan.worlds.stop();
  }
}

import { Module, type DynamicModule, type InjectionToken, type Provider } from '@nestjs/common';
import {
  OPTIONAL_DEPS_METADATA,
  PARAMTYPES_METADATA,
  PROPERTY_DEPS_METADATA,
  SELF_DECLARED_DEPS_METADATA,
} from '@nestjs/common/constants.js';
import { ConfigService } from '@nestjs/config';
import {
  environmentOptionsOf,
  type EnvironmentClass,
  type ToolProvider,
} from '../../authoring/decorators.js';
import type { Hooks } from '../../authoring/hooks.js';
import { Tasks, type TaskProvider } from '../../authoring/tasks/tasks.js';
import { StartupError } from '../../protocol/errors.js';
import type { Mode } from '../../protocol/wire.js';
import { Definition } from './definition.js';

/** Holds an environment's providers, and exports its `Definition`. */
@Module({})
export class EnvironmentModule {
  static for(target: EnvironmentClass, mode: Mode, variables: Record<string, string>): DynamicModule {
    const options = environmentOptionsOf(target);
    if (!options)
      throw new StartupError(`${target?.name ?? String(target)} is not a class marked with @Environment.`);
    const forMode = <T>(list: T[] | ((mode: Mode) => T[]) = []) =>
      typeof list === 'function' ? list(mode) : list;
    const tasks = mode === 'simulation' ? options.tasks : undefined;

    // Nest names the token in its message about a missing provider, so the token names the class.
    const factory = instanceFactory(target, Symbol(target.name));
    const definition: Provider = {
      provide: Definition,
      inject: [factory.provide, 'openenv:tasks', ...(options.toolProviders ?? [])],
      useFactory: async (
        instantiate: () => Hooks,
        source: TaskProvider | null,
        ...toolProviders: ToolProvider[]
      ) =>
        new Definition({
          options,
          mode,
          instantiate,
          toolProviders,
          prototype: target.prototype as Hooks,
          discovered: (await Promise.all(toolProviders.map(async (each) => each.discoverTools()))).flat(),
          tasks: source ? await Tasks.load(await source.tasks()) : undefined,
        }),
    };
    return {
      module: EnvironmentModule,
      imports: forMode(options.imports),
      providers: [
        { provide: ConfigService, useValue: new ConfigService({ ...variables }) },
        typeof tasks === 'function'
          ? { provide: 'openenv:tasks', useExisting: tasks }
          : { provide: 'openenv:tasks', useValue: tasks ? { tasks: () => tasks } : null },
        ...forMode(options.providers),
        factory,
        definition,
      ],
      exports: [Definition],
    };
  }
}

/** Resolves the class's dependencies once, so that an instance costs no more than `new`. */
function instanceFactory(target: EnvironmentClass, provide: symbol) {
  const metadata = <T>(key: string) => (Reflect.getMetadata(key, target) as T[] | undefined) ?? [];
  const tokens = [...metadata<InjectionToken | undefined>(PARAMTYPES_METADATA)];
  for (const { index, param } of metadata<{ index: number; param: InjectionToken }>(
    SELF_DECLARED_DEPS_METADATA,
  )) {
    tokens[index] = param;
  }
  const optional = metadata<number>(OPTIONAL_DEPS_METADATA);
  const parameters = Array.from({ length: Math.max(tokens.length, target.length) }, (_, index) => {
    const token = tokens[index];
    if (token && token !== Object) return { token, optional: optional.includes(index) };
    throw new StartupError(
      `Parameter ${index + 1} of ${target.name}'s constructor has no class as its type. Import the class without "type", or add @Inject(token).`,
    );
  });
  const properties = metadata<{ key: string; type: InjectionToken }>(PROPERTY_DEPS_METADATA);
  return {
    provide,
    inject: [...parameters, ...properties.map(({ type }) => type)],
    useFactory: (...values: never[]) => {
      const args = values.slice(0, parameters.length);
      const injected = Object.fromEntries(
        properties.map(({ key }, i) => [key, values[parameters.length + i]]),
      );
      return () => Object.assign(new target(...args), injected);
    },
  };
}

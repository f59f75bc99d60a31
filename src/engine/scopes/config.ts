import { Module, type DynamicModule, type Provider } from '@nestjs/common';
import { ConfigService } from '@nestjs/config';

const OUTER = Symbol("The application's ConfigService");

/** The environment's own `ConfigService` hides any other from its module, so this one looks for it. */
@Module({})
export class OuterConfigModule {
  static for(imports: DynamicModule['imports']): DynamicModule {
    const inject = [{ token: ConfigService, optional: true }];
    const outer = { provide: OUTER, inject, useFactory: (config?: ConfigService) => config ?? null };
    return { module: OuterConfigModule, imports, providers: [outer], exports: [OUTER] };
  }
}

/** The application's `ConfigService` where it has one, under the values that were `given` to this server. */
export function configProvider(variables: Record<string, string>, given: readonly string[]): Provider {
  const useFactory = (outer: ConfigService | null): ConfigService => {
    if (!outer) return new ConfigService({ ...variables });
    const get = (key: string, ...rest: []): unknown =>
      given.includes(key) ? variables[key] : outer.get(key, ...rest);
    return Object.assign(Object.create(outer) as ConfigService, { get });
  };
  return { provide: ConfigService, inject: [OUTER], useFactory };
}

import type { Type } from '@nestjs/common';
import type { ApplicationConfig } from '@nestjs/core';
import type { Definition } from '../../engine/definition/definition.js';
import { classOf } from '../../engine/scopes/dependencies.js';

/** An enhancer is given as a class or as an object. */
const typeOf = (enhancer: unknown) => classOf(enhancer) ?? (enhancer as Type | null);

/** A warning for each global enhancer that no tool runs. The application may rely on it, as to strip a password's hash. */
export function skippedEnhancers(
  config: ApplicationConfig,
  { tools, step, name }: Definition,
  ours: object,
): string[] {
  const all = [
    ['guard', 'Guards', config.getGlobalGuards(), config.getGlobalRequestGuards()],
    ['interceptor', 'Interceptors', config.getGlobalInterceptors(), config.getGlobalRequestInterceptors()],
    ['pipe', 'Pipes', config.getGlobalPipes(), config.getGlobalRequestPipes()],
    ['filter', 'Filters', config.getGlobalFilters(), config.getGlobalRequestFilters()],
  ] as const;
  return all.flatMap(([kind, plural, singletons, scoped]) => {
    const named = [...tools.values(), step]
      .flatMap(({ enhanced }) => enhanced?.[`${kind}s`] ?? [])
      .map(typeOf);
    return [...singletons.filter((each) => each !== ours), ...scoped.map(({ metatype }) => metatype)]
      .map(typeOf)
      .filter((type) => !named.includes(type))
      .map(
        (type) =>
          `${type?.name} is a global ${kind}, so it runs on this server's HTTP routes and not around the tools of ${name}. To run it there, name it in @Use${plural} on the environment's class.`,
      );
  });
}

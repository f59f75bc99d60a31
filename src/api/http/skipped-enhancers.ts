import type { ApplicationConfig } from '@nestjs/core';
import type { Definition } from '../../engine/definition/definition.js';

const classOf = (enhancer: unknown) =>
  typeof enhancer === 'function' ? enhancer : (enhancer as object | null)?.constructor;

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
      .map(classOf);
    return [...singletons.filter((each) => each !== ours), ...scoped.map(({ metatype }) => metatype)]
      .map(classOf)
      .filter((type) => !named.includes(type))
      .map(
        (type) =>
          `${type?.name} is a global ${kind}, so it runs on this server's HTTP routes and not around the tools of ${name}. To run it there, name it in @Use${plural} on the environment's class.`,
      );
  });
}

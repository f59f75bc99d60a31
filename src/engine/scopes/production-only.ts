import { isProductionOnly } from '../../authoring/decorators.js';
import { StartupError } from '../../protocol/errors.js';
import { classOf, nameOfToken } from './dependencies.js';
import type { Wrapper } from './module-graph.js';

/** Stops the start where simulation would build a `@ProductionOnly` provider. */
export function refuseProductionOnly(providers: Wrapper[], environment: string): void {
  for (const { token, metatype, inject, isAlias, instance, host } of providers) {
    // What a factory gives is known only once it has run, so until then its token speaks for it.
    const type = [inject && !isAlias ? token : metatype, classOf(instance)].find(isProductionOnly);
    if (!type) continue;
    throw new StartupError(
      `${type.name} is @ProductionOnly(), but ${host?.name} would build it for ${environment} in simulation. ` +
        `Replace it: fakes: [{ provide: ${nameOfToken(token)}, useClass: Fake${type.name} }].`,
    );
  }
}

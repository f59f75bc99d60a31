import type { ApplicationOptions } from '../authoring/app.js';
import { Environment, environmentOptionsOf, type EnvironmentClass } from '../authoring/decorators.js';

/** The same environment, with these options of `app` in place of its own. The given class is not changed. */
export function withApp(target: EnvironmentClass, app: ApplicationOptions): EnvironmentClass {
  const options = environmentOptionsOf(target);
  if (!options) return target;
  const variant = Object.defineProperty(class extends target {}, 'name', { value: target.name });
  Environment({ ...options, app: { ...options.app, ...app } })(variant);
  return variant;
}

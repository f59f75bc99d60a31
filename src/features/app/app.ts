import type { Provider } from '@nestjs/common';
import { App } from '../../authoring/app.js';
import type { EnvironmentOptions } from '../../authoring/decorators.js';
import type { Settings } from '../../config/settings.js';
import type { Extension } from '../../engine/definition/extension.js';
import { Login } from '../../engine/definition/login.js';
import { clockOf } from '../../world/clock/clock-option.js';
import type { AppClient, Backend } from './routes/app-client.js';
import type { LiveApp } from './live/live-app.js';
import { checkOptions } from './options.js';

const BACKEND = Symbol('The backend of App');

/** The option `app`. Its code is loaded only by an environment that has it. */
export function appExtension(environment: EnvironmentOptions, settings: Settings): Extension {
  if (environment.app === undefined) return {};
  const options = checkOptions(environment.app, settings);
  const isLive = settings.mode === 'production';
  const backend = async () =>
    isLive
      ? new (await import('./live/live-app.js')).LiveApp(options, settings)
      : new (await import('./simulated-app.js')).SimulatedApp(
          options,
          settings,
          clockOf(environment)?.start.getTime(),
        );
  const client = async (backend: Backend) =>
    new (await import('./routes/app-client.js')).AppClient(options, settings, backend);
  const login: Provider = {
    provide: Login,
    inject: [BACKEND, App],
    useFactory: async (live: LiveApp, app: AppClient) =>
      new (await import('./live/me.js')).Me(options, live, app.requests),
  };
  return {
    ownProviders: [
      { provide: BACKEND, useFactory: backend },
      { provide: App, inject: [BACKEND], useFactory: client },
      ...(isLive && options.me ? [login] : []),
    ],
    toolProviders: [App],
  };
}

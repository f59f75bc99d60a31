import { ModuleRef } from '@nestjs/core';
import type { EnvironmentOptions } from '../../authoring/decorators.js';
import type { Settings } from '../../config/settings.js';
import type { Extension } from '../../engine/definition/extension.js';
import { Login } from '../../engine/definition/login.js';
import { StartupError } from '../../protocol/errors.js';

type Authenticator = Pick<Login, 'authenticate'>;

/** The option `authenticator`. Its class is built in the environment's module, unless that can already inject one. */
export function authenticatorExtension(
  { authenticator, app }: EnvironmentOptions,
  { oauthIssuer }: Settings,
): Extension {
  const logins = Object.entries({ 'app.me': app?.me, authenticator, OPENENV_OAUTH_ISSUER: oauthIssuer });
  const given = logins.filter(([, value]) => value !== undefined).map(([name]) => name);
  if (given.length > 1)
    throw new StartupError(`${given.join(' and ')} each say whose a token on /mcp is. Keep one.`);
  if (authenticator === undefined) return {};
  if (typeof authenticator !== 'function')
    throw new StartupError('The authenticator option must be a class.');

  const useFactory = (moduleRef: ModuleRef, provided?: Authenticator) => {
    let own = provided;
    return {
      option: 'the authenticator',
      authenticate: (token: string) => own?.authenticate(token),
      async onModuleInit() {
        own ??= await moduleRef.create(authenticator);
        if (typeof own.authenticate !== 'function')
          throw new StartupError(
            `The authenticator ${authenticator.name} needs a method authenticate(token).`,
          );
      },
    };
  };
  return {
    ownProviders: [
      { provide: Login, inject: [ModuleRef, { token: authenticator, optional: true }], useFactory },
    ],
  };
}

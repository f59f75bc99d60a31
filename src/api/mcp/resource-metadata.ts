import { Injectable, type OnModuleInit } from '@nestjs/common';
import { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import { OAuth } from '../auth/oauth.js';
import { FailureFilter } from '../http/failure.filter.js';
import { RouteTable } from '../http/route-table.js';
import { allowOrigin } from './cors.guard.js';

/** OAuth's protected-resource metadata (RFC 9728). */
@Injectable()
export class ResourceMetadata implements OnModuleInit {
  constructor(
    private readonly served: ServedEnvironment,
    private readonly oauth: OAuth,
    private readonly table: RouteTable,
    private readonly failures: FailureFilter,
  ) {}

  document(): Fields {
    const { settings, definition } = this.served;
    if (!settings.oauthIssuer) throw new OpenEnvError('not_found', 'This server does not use OAuth.');
    const scopes = [...new Set([...definition.tools.values()].flatMap((tool) => tool.scopes ?? []))];
    return {
      resource: settings.oauthResource,
      resource_name: definition.name,
      authorization_servers: [settings.oauthIssuer],
      bearer_methods_supported: ['header'],
      scopes_supported: scopes.length > 0 ? scopes : undefined,
    };
  }

  /** A 401 points to the root of the host, which is outside a mount that has a prefix or a path. */
  onModuleInit(): void {
    if (!this.oauth.enabled || this.table.base === '') return;
    for (const method of ['GET', 'OPTIONS'] as const) {
      this.table.addAtRoot(method, new URL(this.oauth.metadataUrl()).pathname, (http) => {
        try {
          allowOrigin(this.served.settings, http);
          http.send(200, method === 'GET' ? toJson(this.document()) : undefined);
        } catch (error) {
          this.failures.send(http, error);
        }
      });
    }
  }
}

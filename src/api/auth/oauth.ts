import { Injectable } from '@nestjs/common';
import type { JWTPayload } from 'jose';
import { valueAt } from '../../authoring/schemas/schema.js';
import { Log } from '../../config/log.js';
import { Settings } from '../../config/settings.js';
import { scopesIn } from '../../engine/definition/login.js';
import { OpenEnvError } from '../../protocol/errors.js';
import type { Identity } from './access.js';
import type { IssuerKeys } from './issuer-keys.js';

export const METADATA_PATH = '/.well-known/oauth-protected-resource';
const CLOCK_TOLERANCE_S = 5;

/** Checks access tokens as an OAuth resource server does. */
@Injectable()
export class OAuth {
  private keys?: Promise<IssuerKeys>;

  constructor(
    private readonly settings: Settings,
    private readonly log: Log,
  ) {}

  get enabled(): boolean {
    return this.settings.oauthIssuer !== undefined;
  }

  /** A `WWW-Authenticate` header that tells an MCP client where to get a token. */
  challenge(parameters: Record<string, string> = {}): Record<string, string> {
    const all = {
      realm: 'openenv',
      ...parameters,
      ...(this.enabled && { resource_metadata: this.metadataUrl() }),
    };
    const pairs = Object.entries(all).map(([name, value]) => `${name}="${value}"`);
    return { 'WWW-Authenticate': `Bearer ${pairs.join(', ')}` };
  }

  async verify(token: string): Promise<Identity> {
    const { oauthIssuer: issuer, oauthAudience, oauthResource, oauthAudienceClaim } = this.settings;
    const audience = oauthAudience ?? oauthResource;
    // A server with no issuer never gets here, and so never loads jose.
    this.keys ??= import('./issuer-keys.js').then(
      ({ IssuerKeys }) => new IssuerKeys(this.settings, this.log),
    );
    const keys = await this.keys;
    const { errors, jwtVerify } = await import('jose');
    let claims: JWTPayload;
    try {
      // A key set holds public keys only, so jose refuses unsigned and HMAC tokens.
      const options = {
        issuer,
        audience: oauthAudienceClaim === 'aud' ? audience : undefined,
        requiredClaims: ['exp'],
        clockTolerance: CLOCK_TOLERANCE_S,
      };
      claims = (await keys.use((key) => jwtVerify(token, key, options))).payload;
    } catch (error) {
      throw error instanceof OpenEnvError
        ? error
        : this.refuse(error instanceof errors.JOSEError ? error.message : 'it is malformed');
    }
    if (![claims[oauthAudienceClaim]].flat().includes(audience))
      throw this.refuse(`unexpected "${oauthAudienceClaim}" claim value`);
    const id = claims.sub ?? claims.client_id;
    if (typeof id !== 'string' || !id) throw this.refuse('it has no "sub" claim');
    return {
      caller: { kind: 'oauth', id, scopes: this.scopesOf(claims), claims },
      expiresAt: ((claims.exp as number) + CLOCK_TOLERANCE_S) * 1000,
    };
  }

  /** The 401 for any token that is not accepted. */
  invalidToken(message: string): OpenEnvError {
    return new OpenEnvError('unauthorized', message, { headers: this.challenge({ error: 'invalid_token' }) });
  }

  private refuse(cause: string): OpenEnvError {
    return this.invalidToken(`The access token is not valid: ${cause}.`);
  }

  private scopesOf(claims: JWTPayload): string[] {
    const names = this.settings.oauthScopeClaims?.split(/\s*,\s*/) ?? [
      claims.scope === undefined ? 'scp' : 'scope',
    ];
    // A name with dots may be a path, as Keycloak's realm_access.roles is.
    const granted = names.flatMap((name) => claims[name] ?? valueAt(claims, name.split('.')) ?? []);
    return [...new Set(scopesIn(granted))];
  }

  metadataUrl(): string {
    const { origin, pathname } = new URL(this.settings.oauthResource ?? '');
    return `${origin}${METADATA_PATH}${pathname.replace(/\/$/, '')}`;
  }
}

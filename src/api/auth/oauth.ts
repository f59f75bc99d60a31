import { Injectable } from '@nestjs/common';
import { createRemoteJWKSet, errors, jwtVerify, type JWTPayload, type JWTVerifyGetKey } from 'jose';
import { Log } from '../../config/log.js';
import { Settings } from '../../config/settings.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { isFields } from '../../protocol/wire.js';
import type { Identity } from './access.js';

export const METADATA_PATH = '/.well-known/oauth-protected-resource';
const CLOCK_TOLERANCE_S = 5;
const RETRY_DISCOVERY_MS = 2000;

/** Checks access tokens as an OAuth resource server does. */
@Injectable()
export class OAuth {
  private keys?: Promise<JWTVerifyGetKey>;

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
    const { oauthIssuer: issuer, oauthAudience, oauthResource } = this.settings;
    let claims: JWTPayload;
    try {
      // A key set holds public keys only, so jose refuses unsigned and HMAC tokens.
      ({ payload: claims } = await jwtVerify(token, (header, jws) => this.key(header, jws), {
        issuer,
        audience: oauthAudience ?? oauthResource,
        requiredClaims: ['exp'],
        clockTolerance: CLOCK_TOLERANCE_S,
      }));
    } catch (error) {
      throw error instanceof OpenEnvError
        ? error
        : this.refuse(error instanceof errors.JOSEError ? error.message : 'it is malformed');
    }
    const id = claims.sub ?? claims.client_id;
    if (typeof id !== 'string' || !id) throw this.refuse('it has no "sub" claim');
    const granted = claims.scope ?? claims.scp;
    const scopes = Array.isArray(granted)
      ? granted.map(String)
      : typeof granted === 'string'
        ? granted.split(' ').filter(Boolean)
        : [];
    return {
      caller: { kind: 'oauth', id, scopes, claims },
      expiresAt: ((claims.exp as number) + CLOCK_TOLERANCE_S) * 1000,
    };
  }

  private refuse(cause: string): OpenEnvError {
    return new OpenEnvError('unauthorized', `The access token is not valid: ${cause}.`, {
      headers: this.challenge({ error: 'invalid_token' }),
    });
  }

  /** Keeps a token that fits no key (401) apart from an issuer that is down (503). */
  private async key(...[header, jws]: Parameters<JWTVerifyGetKey>) {
    try {
      this.keys ??= this.discover().catch((error: unknown) => {
        setTimeout(() => (this.keys = undefined), RETRY_DISCOVERY_MS).unref();
        throw error;
      });
      return await (
        await this.keys
      )(header, jws);
    } catch (error) {
      const { JWKSNoMatchingKey, JWKSMultipleMatchingKeys, JOSENotSupported } = errors;
      if (
        [JWKSNoMatchingKey, JWKSMultipleMatchingKeys, JOSENotSupported].some((type) => error instanceof type)
      )
        throw error;
      const { publicMessage } = this.log.hide(error, "Fetching the OAuth issuer's keys");
      throw new OpenEnvError('unavailable', publicMessage, { headers: { 'Retry-After': '5' } });
    }
  }

  private async discover(): Promise<JWTVerifyGetKey> {
    const { oauthIssuer: issuer = '', oauthJwksUrl } = this.settings;
    if (oauthJwksUrl) return createRemoteJWKSet(new URL(oauthJwksUrl));
    const { origin, pathname } = new URL(issuer);
    const path = pathname.replace(/\/$/, '');
    // RFC 8414, then OpenID Connect Discovery.
    for (const url of [
      `${origin}/.well-known/oauth-authorization-server${path}`,
      `${origin}${path}/.well-known/openid-configuration`,
    ]) {
      const response = await fetch(url, { signal: AbortSignal.timeout(5000) });
      const metadata: unknown = await response.json().catch(() => undefined);
      if (isFields(metadata) && metadata.issuer === issuer && typeof metadata.jwks_uri === 'string') {
        return createRemoteJWKSet(new URL(metadata.jwks_uri));
      }
    }
    throw new Error(
      `${issuer} publishes no metadata with that issuer and a jwks_uri; set OPENENV_OAUTH_JWKS_URL`,
    );
  }

  metadataUrl(): string {
    const { origin, pathname } = new URL(this.settings.oauthResource ?? '');
    return `${origin}${METADATA_PATH}${pathname.replace(/\/$/, '')}`;
  }
}

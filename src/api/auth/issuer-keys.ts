import { createLocalJWKSet, createRemoteJWKSet, errors, type JWTVerifyGetKey } from 'jose';
import type { Log } from '../../config/log.js';
import type { Settings } from '../../config/settings.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { isFields } from '../../protocol/wire.js';

const FRESH_MS = 10 * 60_000;
/** While the issuer is down, our copy of its keys serves until it is this old. */
const STALE_MS = 6 * 3600_000;
/** Between two fetches, where we have a copy and where we have none. */
const COOLDOWN_MS = 30_000;
const RETRY_MS = 2000;

/** An OAuth issuer's public keys. */
export class IssuerKeys {
  private remote?: ReturnType<typeof createRemoteJWKSet>;
  private copy?: { keys: JWTVerifyGetKey; at: number };
  private attempt?: { at: number; failure: Promise<OpenEnvError | undefined> };

  constructor(
    private readonly settings: Settings,
    private readonly log: Log,
  ) {}

  /** Runs `verify` with each key that may have signed a token and, where none has, once more with new keys. */
  async use<T>(verify: (key: JWTVerifyGetKey) => Promise<T>): Promise<T> {
    const failure = this.age() > FRESH_MS ? await this.refresh() : undefined;
    const { copy } = this;
    if (!copy || this.age() > STALE_MS) throw failure as OpenEnvError;
    try {
      return await withEach(copy.keys, verify);
    } catch (error) {
      if (!(
        error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWSSignatureVerificationFailed
      ))
        throw error;
      // The token may well be good, with a key that we can't fetch.
      const outage = await this.refresh();
      if (outage && error instanceof errors.JWKSNoMatchingKey) throw outage;
      if (this.copy === copy) throw error;
      return withEach((this.copy ?? copy).keys, verify);
    }
  }

  private age(): number {
    return Date.now() - (this.copy?.at ?? -Infinity);
  }

  /** Gives the failure, if the last attempt was one. */
  private refresh(): Promise<OpenEnvError | undefined> {
    const pauseMs = this.age() > STALE_MS ? RETRY_MS : COOLDOWN_MS;
    if (!this.attempt || Date.now() - this.attempt.at > pauseMs)
      this.attempt = { at: Date.now(), failure: this.fetch() };
    return this.attempt.failure;
  }

  private async fetch(): Promise<OpenEnvError | undefined> {
    try {
      const remote = (this.remote ??= createRemoteJWKSet(await this.discover()));
      await remote.reload();
      this.copy = { keys: createLocalJWKSet(remote.jwks() ?? { keys: [] }), at: Date.now() };
      return undefined;
    } catch (error) {
      const { publicMessage } = this.log.hide(error, "Fetching the OAuth issuer's keys");
      return new OpenEnvError('unavailable', publicMessage, { headers: { 'Retry-After': '5' } });
    }
  }

  private async discover(): Promise<URL> {
    const { oauthIssuer: issuer = '', oauthJwksUrl } = this.settings;
    if (oauthJwksUrl) return new URL(oauthJwksUrl);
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
        return new URL(metadata.jwks_uri);
      }
    }
    throw new Error(
      `${issuer} publishes no metadata with that issuer and a jwks_uri; set OPENENV_OAUTH_JWKS_URL`,
    );
  }
}

/** A token with no `kid` fits several keys. */
async function withEach<T>(keys: JWTVerifyGetKey, verify: (key: JWTVerifyGetKey) => Promise<T>): Promise<T> {
  try {
    return await verify(keys);
  } catch (error) {
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
    for await (const key of error) {
      try {
        return await verify(() => key);
      } catch (each) {
        if (!(each instanceof errors.JWSSignatureVerificationFailed)) throw each;
      }
    }
    throw new errors.JWSSignatureVerificationFailed();
  }
}

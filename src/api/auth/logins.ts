import { hash } from 'node:crypto';
import { Inject, Injectable, Optional } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { Caller } from '../../authoring/hooks.js';
import { Log, SCRUB } from '../../config/log.js';
import { Settings } from '../../config/settings.js';
import { callerOf } from '../../engine/calls/actor.js';
import { Call } from '../../engine/calls/call.js';
import { Login, loginTokens } from '../../engine/definition/login.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { asRefusal } from '../../engine/pipeline/http-exceptions.js';
import { RateLimiter } from './rate-limiter.js';

const CACHE_MS = 30_000;
const DEADLINE_S = 10;
/** For one address. A lookup that finds a user is not counted, since many users may share a proxy. */
const LOOKUPS_A_MINUTE = 60;

/** Asks the application whose a token is, as seldom as it can. */
@Injectable()
export class Logins {
  private readonly byDigest = new LRUCache<string, Promise<Caller | undefined>>({
    max: 10_000,
    ttl: CACHE_MS,
  });

  constructor(
    settings: Settings,
    private readonly log: Log,
    private readonly rateLimiter: RateLimiter,
    @Optional() @Inject(Login) readonly login?: Login,
  ) {
    settings.login = login?.option;
  }

  callerOf(token: string, address = ''): Promise<Caller | undefined> {
    const digest = hash('sha256', token, 'base64');
    const known = this.byDigest.get(digest);
    if (known) return known;
    const count = (lookups: number) =>
      this.rateLimiter.spend(
        `lookup:${address}`,
        LOOKUPS_A_MINUTE,
        lookups,
        'unknown tokens from one address',
      );
    count(1);
    const lookup = this.lookUp(token);
    this.byDigest.set(digest, lookup);
    lookup.then(
      (caller) => caller && count(-1),
      () => this.byDigest.delete(digest),
    );
    return lookup;
  }

  private async lookUp(token: string): Promise<Caller | undefined> {
    try {
      const actor = await new Call().within(DEADLINE_S, this.login?.authenticate(token));
      const caller = actor ? callerOf(actor) : undefined;
      if (caller) loginTokens.set(caller, token);
      return caller;
    } catch (error) {
      // Such as an UnauthorizedException.
      if (asRefusal(error) !== error) return undefined;
      const context = { [SCRUB]: (text: string) => text.replaceAll(token, '[token]') };
      const { publicMessage } = this.log.hide(error, 'Looking up the token', context);
      throw new OpenEnvError('unavailable', publicMessage, { headers: { 'Retry-After': '5' } });
    }
  }
}

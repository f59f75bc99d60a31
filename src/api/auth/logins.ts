import { hash } from 'node:crypto';
import { Inject, Injectable, Optional } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { Caller } from '../../authoring/hooks.js';
import { Log, SCRUB } from '../../config/log.js';
import { Settings } from '../../config/settings.js';
import { callerOf } from '../../engine/calls/actor.js';
import { Call } from '../../engine/calls/call.js';
import { Login, loginTokens } from '../../engine/definition/login.js';
import { StartupError } from '../../protocol/errors.js';
import { asRefusal } from '../../engine/pipeline/http-exceptions.js';
import { loginUnavailable, LookupQueue } from './lookup-queue.js';
import { RateLimiter } from './rate-limiter.js';

const CACHE_MS = 30_000;
const DEADLINE_S = 10;
/** For one address. Nothing else is counted, since many users may share a proxy. */
const REFUSALS_A_MINUTE = 60;

type Lookup = Promise<Caller | undefined>;

/** Asks the application whose a token is, as seldom as it can. */
@Injectable()
export class Logins {
  // These three are keyed by a token's digest.
  private readonly pending = new Map<string, Lookup>();
  private readonly answered = new LRUCache<string, Lookup>({ max: 10_000, ttl: CACHE_MS });
  /** Such a token is no guess, so it skips its address's queue and limit, and doesn't count once it has expired. */
  private readonly onceValid = new LRUCache<string, true>({ max: 100_000 });
  private readonly queues = new Map<string, LookupQueue>();

  constructor(
    settings: Settings,
    private readonly log: Log,
    private readonly rateLimiter: RateLimiter,
    @Optional() @Inject(Login) readonly login?: Login,
  ) {
    settings.login = login?.option;
  }

  callerOf(token: string, address = ''): Lookup {
    const digest = hash('sha256', token, 'base64');
    const known = this.answered.get(digest) ?? this.pending.get(digest);
    if (known) return known;
    const lookup = this.onceValid.get(digest) ? this.lookUp(token) : this.lookUpNew(token, address);
    this.pending.set(digest, lookup);
    lookup.then(
      (caller) => {
        this.pending.delete(digest);
        this.answered.set(digest, lookup);
        if (caller) this.onceValid.set(digest, true);
      },
      () => this.pending.delete(digest),
    );
    return lookup;
  }

  private async lookUpNew(token: string, address: string): Lookup {
    const key = `lookup:${address}`;
    const admit = () =>
      this.rateLimiter.require(key, REFUSALS_A_MINUTE, 1, 'refused tokens from one address');
    admit();
    const queue = this.queues.get(address) ?? new LookupQueue(admit, () => this.queues.delete(address));
    this.queues.set(address, queue);
    return queue.add(async () => {
      const caller = await this.lookUp(token);
      if (!caller) this.rateLimiter.charge(key, REFUSALS_A_MINUTE);
      return caller;
    });
  }

  private async lookUp(token: string): Lookup {
    try {
      const actor = await new Call().within(DEADLINE_S, this.login?.authenticate(token));
      const caller = actor ? callerOf(actor) : undefined;
      if (caller) loginTokens.set(caller, token);
      return caller;
    } catch (error) {
      // Such as an UnauthorizedException.
      if (asRefusal(error) !== error) return undefined;
      const scrub = (text: string) => text.replaceAll(token, '[token]');
      // The login is set up wrongly, and the message says how.
      if (error instanceof StartupError) {
        this.log.logger.error(scrub(error.message));
        throw loginUnavailable(error.message);
      }
      throw loginUnavailable(this.log.hide(error, 'Looking up the token', { [SCRUB]: scrub }).publicMessage);
    }
  }
}

import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { Caller } from '../../authoring/hooks.js';
import { Settings } from '../../config/settings.js';
import { OpenEnvError } from '../../protocol/errors.js';

interface Bucket {
  tokens: number;
  at: number;
}

/** A token bucket for each agent, which holds one minute's requests. */
@Injectable()
export class RateLimiter {
  private readonly buckets = new LRUCache<string, Bucket>({ max: 50_000 });

  constructor(private readonly settings: Settings) {}

  /** Anonymous callers are told apart by `address`. */
  take({ kind, id }: Caller, address = '', count = 1): void {
    const limit = this.settings.agentRequestsPerMinute;
    if (limit === 0 || kind === 'infrastructure' || kind === 'episode') return;
    const key = `${kind}:${kind === 'anonymous' ? address : id}`;
    this.require(key, limit, count, 'OPENENV_AGENT_RATE_LIMIT').tokens -= count;
  }

  /** Throws unless the bucket holds `count`, and gives the bucket. `subject` says in the refusal which limit it is. */
  require(key: string, limit: number, count: number, subject: string): Bucket {
    const bucket = this.refilled(key, limit);
    if (bucket.tokens >= count) return bucket;
    const seconds = Math.ceil(((count - bucket.tokens) * 60) / limit);
    throw new OpenEnvError(
      'rate_limited',
      `Too many requests: the limit is ${limit} a minute (${subject}). Retry in ${seconds} s.`,
      { headers: { 'Retry-After': String(seconds) }, data: { retry_after_s: seconds } },
    );
  }

  /** Counts something that has already happened. The bucket may go into debt, by up to one minute's worth. */
  charge(key: string, limit: number): void {
    const bucket = this.refilled(key, limit);
    bucket.tokens = Math.max(-limit, bucket.tokens - 1);
  }

  private refilled(key: string, limit: number): Bucket {
    const now = performance.now();
    let bucket = this.buckets.get(key);
    if (!bucket) this.buckets.set(key, (bucket = { tokens: limit, at: now }));
    bucket.tokens = Math.min(limit, bucket.tokens + ((now - bucket.at) * limit) / 60_000);
    bucket.at = now;
    return bucket;
  }
}

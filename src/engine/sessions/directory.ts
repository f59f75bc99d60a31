import { hash, randomBytes, randomUUID } from 'node:crypto';
import type { Caller } from '../../authoring/hooks.js';
import type { Episode } from '../episodes/episode.js';

/** What an episode token opens. It is revoked at the session's next reset or close. */
export interface GrantTo<Session> {
  readonly token: string;
  /** What its holder knows the session by. */
  readonly alias: string;
  readonly caller: Caller;
  readonly session: Session;
  readonly episode: Episode;
  readonly revoked: AbortController;
}

function digest(secret: string): string {
  return hash('sha256', secret, 'base64');
}

/** Whether `text` is shaped like what `newId` gives, on any replica. */
export function isSecretId(text: string): boolean {
  return /^[\w-]{1,63}\.[\da-f]{36}$/.test(text);
}

/** Finds live episodes by their agent token or their trajectory. */
export class Directory<Session> {
  // By digest, so that the time of a lookup says nothing about a token.
  private readonly byToken = new Map<string, GrantTo<Session>>();
  private readonly byEpisode = new Map<Episode, GrantTo<Session>>();
  private readonly byTrajectory = new Map<string, Session>();

  constructor(private readonly replica: string) {}

  /** A secret id. Its prefix lets a proxy find this replica. */
  newId(): string {
    // Node draws UUIDs in batches, which is far cheaper than `randomBytes`. These 36 digits hold 138 random bits.
    return `${this.replica}.${randomUUID().replaceAll('-', '')}${randomUUID().slice(-4)}`;
  }

  enter(session: Session, episode: Episode): void {
    if (episode.recording) this.byTrajectory.set(episode.recording.id, session);
  }

  leave(episode: Episode): void {
    if (episode.recording) this.byTrajectory.delete(episode.recording.id);
    const grant = this.byEpisode.get(episode);
    if (!grant) return;
    this.byEpisode.delete(episode);
    this.byToken.delete(digest(grant.token));
    grant.revoked.abort();
  }

  /** Made on first reading, since most episodes never need one. */
  tokenOf(session: Session, episode: Episode): string {
    let grant = this.byEpisode.get(episode);
    if (!grant) {
      const caller: Caller = Object.freeze({
        kind: 'episode',
        id: randomBytes(8).toString('hex'),
        scopes: [],
      });
      grant = {
        token: this.newId(),
        alias: this.newId(),
        caller,
        session,
        episode,
        revoked: new AbortController(),
      };
      this.byEpisode.set(episode, grant);
      this.byToken.set(digest(grant.token), grant);
    }
    return grant.token;
  }

  grantOf(token: string): GrantTo<Session> | undefined {
    return this.byToken.get(digest(token));
  }

  sessionOf(trajectoryId: string): Session | undefined {
    return this.byTrajectory.get(trajectoryId);
  }
}

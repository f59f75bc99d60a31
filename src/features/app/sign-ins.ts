import type { Caller } from '../../authoring/hooks.js';
import { messageOf, quote } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import { isFields } from '../../protocol/wire.js';
import type { EpisodeTime } from '../../world/clock/episode-time.js';
import { RequestingApp } from './routes/app-client.js';
import type { HttpReply, HttpRequest } from './routes/http-exchange.js';
import type { AppPlan } from './options.js';
import { withCredentials, type Requests } from './routes/requests.js';

export class SignInFailed extends Error {}

/** No token expires sooner, so less real time than this is no move of the clock. */
const MIN_REAL_MOVE_MS = 1000;

interface Episode {
  exchange(request: HttpRequest): Promise<HttpReply>;
  uncounted<T>(job: () => Promise<T>): Promise<T>;
  lose(cause: Error): void;
}

interface SignedIn {
  headers: Record<string, string>;
  atMs: number;
}

/** The headers of each caller of one episode, by the option `signIn`. */
export class SignIns {
  private readonly byCaller = new Map<string, SignedIn>();

  constructor(
    private readonly signIn: AppPlan['signIn'],
    private readonly requests: Requests,
    private readonly time?: EpisodeTime,
  ) {}

  async send(caller: Caller | undefined, request: HttpRequest, episode: Episode): Promise<HttpReply> {
    if (!this.signIn || caller?.kind !== 'oauth') return episode.exchange(request);
    const key = toJson([caller.id, caller.claims]);
    const sendAs = (signedIn: SignedIn) => {
      this.byCaller.set(key, signedIn);
      return episode.exchange(withCredentials(request, signedIn.headers));
    };
    const known = this.byCaller.get(key);
    const failure = (cause: unknown) =>
      new SignInFailed(`app.signIn failed for ${quote(caller.id)}: ${messageOf(cause)}`, { cause });
    const first = () =>
      this.run(caller, episode).catch((error: unknown) => {
        episode.lose(failure(error));
        throw failure(error);
      });
    const reply = await sendAs(known ?? (await first()));
    if (reply.status !== 401 || !known) return reply;
    if (this.nowMs() - known.atMs < (this.time ? 1 : MIN_REAL_MOVE_MS)) return reply;
    // It has worked once, so the policy may be why it fails now, as after it has closed its own account.
    const renewed = await this.run(caller, episode).catch(() => undefined);
    return renewed ? sendAs(renewed) : reply;
  }

  /** Makes a 401 run `signIn` again, since the application has lost what it kept in memory. */
  forget(): void {
    for (const signedIn of this.byCaller.values()) signedIn.atMs = -Infinity;
  }

  private async run({ id, claims = {} }: Caller, episode: Episode): Promise<SignedIn> {
    // For an application whose session is a cookie, which `app.request` doesn't show.
    const cookies = new Map<string, string>();
    const withCookies = (): Record<string, string> =>
      cookies.size > 0 ? { cookie: [...cookies.values()].join('; ') } : {};
    const app = new RequestingApp(this.requests, async (request) => {
      const reply = await episode.exchange(withCredentials(request, withCookies()));
      for (const [pair = ''] of reply.cookies.map((cookie) => cookie.split(';')))
        cookies.set(pair.replace(/=.*/, ''), pair);
      // A login form answers with the next page's address, and its session is in the cookies.
      const isFormLogin = [302, 303].includes(reply.status) && reply.cookies.length > 0;
      return isFormLogin ? { ...reply, status: 204, body: '' } : reply;
    });
    const given: unknown = await episode.uncounted(async () =>
      this.signIn?.({ id, claims: structuredClone(claims) }, app),
    );
    if (!isFields(given) || Object.values(given).some((value) => typeof value !== 'string'))
      throw new TypeError('it must return headers, such as { authorization: `Bearer ${token}` }');
    const headers = {
      ...withCookies(),
      ...Object.fromEntries(new Headers(given as Record<string, string>)),
    };
    return { headers, atMs: this.nowMs() };
  }

  private nowMs(): number {
    return this.time?.nowMs ?? performance.now();
  }
}

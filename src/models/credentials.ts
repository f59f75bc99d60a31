import { unescape } from 'node:querystring';
import { Scrubber } from '../config/scrubber.js';

/** A shorter key, such as `EMPTY`, may be a word that the model says. */
const UNMISTAKABLE = 16;

/** The `Authorization` of a URL's user and password, if it has any. */
export function basicOf({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return Buffer.from(`${unescape(username)}:${unescape(password)}`).toString('base64');
}

/** Keep an endpoint's key, and whatever in its URL may be one, out of what the endpoint says. */
export function scrubbersOf(url: URL, apiKey = ''): Record<'errors' | 'answers', Scrubber> {
  const query = url.search.slice(1).split('&');
  const values = query.map((pair) => pair.slice(pair.indexOf('=') + 1)).filter(({ length }) => length > 3);
  const isLong = ({ length }: string) => length >= UNMISTAKABLE;
  const decoded = (secret: string) => [secret, unescape(secret), unescape(secret.replaceAll('+', ' '))];
  const secrets = [apiKey, url.password || url.username, basicOf(url) ?? '', ...values].flatMap(decoded);
  const inPath = url.pathname.split('/').filter(isLong).flatMap(decoded);
  return {
    errors: new Scrubber([...inPath, ...secrets], { wholeWordBelow: 8 }),
    answers: new Scrubber(secrets.filter(isLong), { wholeWordBelow: 0 }),
  };
}

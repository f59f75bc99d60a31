import { unescape } from 'node:querystring';

const HIDDEN = '[redacted]';
/** A shorter key, such as `EMPTY`, may be a word that the model says. */
const UNMISTAKABLE = 16;

/** The `Authorization` of a URL's user and password, if it has any. */
export function basicOf({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return Buffer.from(`${unescape(username)}:${unescape(password)}`).toString('base64');
}

/** Keeps an endpoint's key, and whatever in its URL may be one, out of what the endpoint says. */
export class Redaction {
  private readonly long: string[];
  private readonly inErrors: RegExp;

  constructor(url: URL, apiKey = '') {
    const query = url.search.slice(1).split('&');
    const values = query.map((pair) => pair.slice(pair.indexOf('=') + 1)).filter(({ length }) => length > 3);
    const secrets = formsOf([apiKey, url.password || url.username, basicOf(url) ?? '', ...values]);
    const inPath = formsOf(url.pathname.split('/').filter(({ length }) => length >= UNMISTAKABLE));
    this.long = secrets.filter(({ length }) => length >= UNMISTAKABLE);
    const patterns = [...inPath, ...secrets].map((secret) => {
      const literal = secret.replace(/[^\w]/g, '\\$&');
      return secret.length < 8 ? `(?<![a-zA-Z\\d])${literal}(?![a-zA-Z\\d])` : literal;
    });
    this.inErrors = new RegExp(patterns.join('|') || '(?!)', 'g');
  }

  ofError(text: string): string {
    return text.replace(this.inErrors, HIDDEN);
  }

  ofAnswer(text: string): string {
    return this.long.reduce((clean, secret) => clean.replaceAll(secret, HIDDEN), text);
  }
}

/** As a URL or JSON may spell them, longest first. */
function formsOf(secrets: string[]): string[] {
  const forms = secrets
    .flatMap((secret) => [secret, unescape(secret), unescape(secret.replaceAll('+', ' '))])
    .flatMap((secret) => [secret, encodeURIComponent(secret), JSON.stringify(secret).slice(1, -1)])
    .flatMap((secret) => [secret, secret.replaceAll('/', '\\/')]);
  return [...new Set(forms)].filter(Boolean).sort((a, b) => b.length - a.length);
}

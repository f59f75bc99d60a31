import { isFields, objectOf, type Fields } from '../../../protocol/wire.js';
import { isCredentialName } from './credential-names.js';
import type { TokenPlace } from './http-exchange.js';
import type { OpenApiDocument, Operation } from './openapi.js';
import { wordsOf } from './words.js';

export const BEARER: TokenPlace = { header: 'authorization', prefix: 'Bearer ' };

/** In a header or a cookie, these too are credentials. */
const SESSION = /(^|-)(auth|authentication|session|sid|signature|functions-key)(-|$)/;
const NO_SECRET = /(^|-)(idempotency|request)-token$/;
/** A proxy sets these for a user whom it has signed in. */
const IDENTITY =
  /^(x-)?(remote-|auth-|authenticated-)?(user|username|roles?|groups)(-(id|name|email|roles?))?$/;
/** The headers of the connection, of proxies, and those that name another method or route. */
const NOT_AN_AGENTS =
  /^(host|accept|accept-encoding|content-(type|length|encoding)|transfer-encoding|connection|keep-alive|upgrade|expect|te|trailer|user-agent|via|proxy-.*|(x-)?forwarded.*|x-host|x-(original|rewrite)-.*|.*-(real|client|connecting|originating|remote)-(ip|addr)|x-(http-)?method(-override)?)$/;

const dashed = (name: string): string => wordsOf(name).join('-');

/** Whether a header or cookie of this name carries a credential, by the document's schemes or by its words. */
export function isCredential(name: string, document?: OpenApiDocument): boolean {
  const words = dashed(name);
  const isKey = (scheme: Fields) => scheme.type === 'apiKey' && dashed(String(scheme.name)) === words;
  return (
    ((isCredentialName(name) || SESSION.test(words)) && !NO_SECRET.test(words)) ||
    Object.values(document?.schemes ?? {}).some(isKey)
  );
}

export function mayBeAnArgument(header: string, document?: OpenApiDocument): boolean {
  const words = dashed(header);
  return !isCredential(header, document) && !IDENTITY.test(words) && !NOT_AN_AGENTS.test(words);
}

/** Undefined where the route demands what one token can't give, such as a key in the query, or two keys. */
export function tokenPlaceOf(document: OpenApiDocument, operation?: Operation): TokenPlace | undefined {
  const { schemes, security } = document;
  const demands = [operation?.fields.security, security]
    .map((each) => (Array.isArray(each) ? each.map((names) => Object.keys(objectOf(names))) : []))
    .find((alternatives) => alternatives.some((names) => names.length > 0));
  // A document often has a scheme, and forgets to say which routes use it.
  const alternatives = (demands ?? Object.keys(schemes).map((name) => [name])).map((names) =>
    names.map((name) => (isFields(schemes[name]) ? placeOf(schemes[name]) : BEARER)),
  );
  if (alternatives.flat().includes(BEARER)) return BEARER;
  const [place] = alternatives.find((places) => places.length === 1 && places[0]) ?? [];
  const isOptional =
    !demands ||
    demands.some((names) => names.length === 0) ||
    (operation?.fields.security as [])?.length === 0;
  return place ?? (isOptional ? BEARER : undefined);
}

function placeOf({ type, scheme, name, in: location }: Fields): TokenPlace | undefined {
  if (type === 'oauth2' || type === 'openIdConnect') return BEARER;
  if (type === 'http' && /^bearer$/i.test(String(scheme))) return BEARER;
  if (type === 'http' && /^basic$/i.test(String(scheme))) return { ...BEARER, prefix: 'Basic ' };
  if (type !== 'apiKey' || typeof name !== 'string') return undefined;
  if (location === 'cookie') return { header: 'cookie', prefix: `${name}=` };
  if (location !== 'header') return undefined;
  // That is how documents converted from Swagger 2 write a bearer token.
  return /^authorization$/i.test(name) ? BEARER : { header: name.toLowerCase(), prefix: '' };
}

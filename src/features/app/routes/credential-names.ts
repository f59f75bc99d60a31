import { wordsOf } from './words.js';

/** Patterns are matched against a name's words, joined by spaces. In a list, `_` stands for an optional space. */
export const oneOf = (list: string) => `(?:${list.trim().split(/\s+/).join('|').replaceAll('_', '\\s?')})`;

const KEY_KINDS = oneOf(`api app application private priv secret signing signature access auth encryption
  decryption master admin root license licence session shared client consumer account service server ssh
  deploy stream webhook hmac aes rsa tls ssl recovery activation subscription write ingest preshared role`);
const CODE_KINDS = oneOf(`recovery backup scratch auth authorization verification reset access security login
  device invite invitation activation one_time mfa 2_fa two_factor`);
const DATABASES = oneOf('database db jdbc postgres postgresql mysql mongo mongodb redis amqp broker smtp');

const CREDENTIAL = new RegExp(
  `\\b${oneOf(`[a-z]*token [a-z]*secret [a-z]*password passwd pwd pass_phrase pass_code credential cred
    jwt jwk bearer [th]?otp otp_auth_ur[il] provisioning_uri mnemonic psk dsn pkcs_12 pfx keystore kube_config
    cvv cvc csrf xsrf ${KEY_KINDS}_key ${CODE_KINDS}_code key_material (?:seed|recovery)_phrase
    (?:mfa|2_fa|two_factor|wallet)_seed (?:j|php)?sess(?:ion)?_id conn(?:ection)?_(?:string|str|ur[il])
    ${DATABASES}_ur[il] (?:magic|login|sign_in|reset)_link reset_url
    (?:cookie|authorization|auth_header|authorization_header|^pin|^pass|^smtp_pass)(?=s?$)`)}s?\\d*\\b`,
  'g',
);

/** After a credential's name, these words make it a fact about the credential, as in `password_changed_at`. */
const DESCRIBES = new RegExp(
  `\\b${oneOf(`at on date time timestamp type kind count length size limit usage used name label description
    id sid uuid url uri endpoint enabled disabled required set configured verified valid status state policy
    policies strength scope prefix suffix last_4 last_four last_eight fingerprint algorithm method format ttl
    lifetime age version history attempt event log setting symbol address balance price cost`)}s?$|` +
    `\\b${oneOf('expir[a-z]+ scanning changed')}\\b`,
);
const IS_QUESTION = /^(has|is|can|should|needs?|requires?|allows?|num|number of) /;
const PAGING = oneOf(
  'page paging pagination next prev previous continuation continue cursor sync delta skip',
);
const PAGING_TOKEN = new RegExp(
  `^(?:${oneOf('x ms odata new start first last current')} )*(?:${PAGING} ?)+tokens?$|` +
    `\\b${oneOf('next prev previous continuation pagination paging')} (?:page )?token$`,
);
const TOKEN_COUNT = new RegExp(
  `\\b${oneOf('total max min input output prompt completion cached reasoning remaining used limit')} tokens$`,
);

/** Whether a field, a header or a part of a path is named for a credential. */
export function isCredentialName(name: string): boolean {
  const text = wordsOf(name).join(' ');
  if (IS_QUESTION.test(text) || text.startsWith('access control ')) return false;
  return mentions(text.replace(PAGING_TOKEN, '').replace(TOKEN_COUNT, ''), CREDENTIAL);
}

/** Whether a field with a credential's name is one even as a number. Other numbers are counts. */
export function isNumericCredentialName(name: string): boolean {
  return /\b([th]?otp|pin|cv[vc]|(pass)?codes?|password|session id)$/.test(wordsOf(name).join(' '));
}

/** Whether an object with this name is usually something else, such as the pin on a comment. */
export function isAmbiguousName(name: string): boolean {
  return /^(pin|pass|authorization)s?$/i.test(name);
}

/** Whether `text` has one of `terms`, and is more than a fact about it. */
export function mentions(text: string, terms: RegExp): boolean {
  return [...text.matchAll(terms)].some(
    ({ 0: term, index }) => !DESCRIBES.test(text.slice(index + term.length)),
  );
}

import { isCredentialName, mentions, oneOf } from '../../features/app/routes/credential-names.js';
import type { Operation } from '../../features/app/routes/openapi.js';
import { wordsOf } from '../../features/app/routes/words.js';

const ACTION = new RegExp(
  `\\b${oneOf(`(?:log|sign)_(?:in|out|on|off) sign_up authori[sz]e (?:re)?authenticate impersonate refresh renew
    revoke rotate regenerate end_session (?:verify|confirm)_email`)}\\b`,
  'g',
);
const SIGN_IN_AREA = oneOf('o?_auth_2? authentication oidc openid sso saml_2? connect');
const PROVIDER = oneOf('google github gitlab facebook apple microsoft azure twitter discord slack okta');
const SIGN_IN_STEP = new RegExp(
  `\\b${SIGN_IN_AREA} (?:.* )?${oneOf(`callback redirect verify confirm exchange acs ${PROVIDER}`)}$|` +
    `^(?:api )?callback$|\\b(?:sso|${PROVIDER} callback)$`,
);

/** Why a GET is unsafe by its path or `operationId` alone. Many documents say nothing of their replies. */
export function credentialInRoute({ documented, fields: { operationId } }: Operation): string | undefined {
  const path = documented.replace(/\{[^{}]*\}|\.(json|xml)$/g, '');
  const id = typeof operationId === 'string' ? operationId : '';
  // What follows "by", as in `getUserByLogin`, is an argument.
  const subjectOf = (name: string) =>
    wordsOf(name)
      .join(' ')
      .replace(/(^| )by .*/, '');
  const names = [...path.split('/'), id];
  const action =
    names.find((name) => mentions(subjectOf(name), ACTION)) ??
    [path, id].find((name) => SIGN_IN_STEP.test(subjectOf(name)));
  if (action) return `it may sign in, or renew or end a credential: ${action}`;
  const credential = names.find((name) => isCredentialName(subjectOf(name)));
  return credential && `its reply may hold a credential: ${credential}`;
}

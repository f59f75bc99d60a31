import { hash as digest, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Injectable } from '@nestjs/common';
import type { Awaitable } from '../../authoring/hooks.js';
import { isLoopback, Settings } from '../../config/settings.js';
import { INFRASTRUCTURE } from '../../engine/calls/call.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import { OpenEnvError } from '../../protocol/errors.js';
import type { Identity } from './access.js';
import { OAuth } from './oauth.js';
import { Logins } from './logins.js';
import { isSecretId } from '../../engine/sessions/directory.js';

const ANONYMOUS: Identity = { caller: Object.freeze({ kind: 'anonymous', id: 'anonymous', scopes: [] }) };
const TRAINER: Identity = { caller: INFRASTRUCTURE };
const CHALLENGE = { 'WWW-Authenticate': 'Bearer realm="openenv"' };

const hash = (token: string) => digest('sha256', token, 'buffer');

/** Tells who is calling, from the `Authorization` header. */
@Injectable()
export class Authenticator {
  private readonly known: { hash: Buffer; identity: Identity }[];

  constructor(
    private readonly settings: Settings,
    private readonly pool: SessionPool,
    private readonly oauth: OAuth,
    private readonly logins: Logins,
  ) {
    this.known = [
      ...settings.infraTokens.map((token) => ({ hash: hash(token), identity: TRAINER })),
      ...settings.agentTokens.map((token, index) => ({
        hash: hash(token),
        identity: { caller: Object.freeze({ kind: 'agent' as const, id: `agent-${index + 1}`, scopes: [] }) },
      })),
    ];
  }

  infrastructure({ headers: { authorization } }: IncomingMessage): Identity {
    const { infraAuth, infraTokens } = this.settings;
    const admitted =
      authorization === undefined ? infraAuth === 'none' : this.match(tokenOf(authorization)) === TRAINER;
    if (admitted) return TRAINER;
    const message =
      infraAuth === 'none'
        ? 'The credential is not an infrastructure token. This route is open without one.'
        : infraTokens.length === 0
          ? 'This route is closed: the server has no OPENENV_INFRA_TOKEN.'
          : 'This route needs the infrastructure token, as "Authorization: Bearer TOKEN" or as the password of the URL.';
    throw new OpenEnvError('unauthorized', message, { headers: CHALLENGE });
  }

  agent({ headers: { authorization }, socket }: IncomingMessage): Awaitable<Identity> {
    if (authorization === undefined) {
      const open = this.settings.anonymousAgents;
      // The peer is checked too, since a host application may listen elsewhere than HOST says.
      if (open === 'anyone' || (open === 'loopback' && isLoopback(socket.remoteAddress ?? '')))
        return ANONYMOUS;
      throw new OpenEnvError('unauthorized', 'This route needs a token, as "Authorization: Bearer TOKEN".', {
        headers: this.oauth.challenge(),
      });
    }
    const token = tokenOf(authorization);
    const identity = this.match(token);
    if (identity) return identity;
    const grant = this.pool.directory.grantOf(token);
    if (grant) return { caller: grant.caller, grant };
    if (this.oauth.enabled && token.split('.').length === 3) return this.oauth.verify(token);
    // A dead episode token is still ours, and so is whatever comes as the password of a URL.
    if (this.logins.login && /^bearer +[!-~]+$/i.test(authorization) && !isSecretId(token))
      return this.byLogin(token, socket.remoteAddress);
    throw this.oauth.invalidToken(
      'The token is not recognised. An episode token dies at the next reset or close.',
    );
  }

  /** Anthropic's clients send their key as `x-api-key`, and some agents send a key of their own beside ours. */
  episode({ headers: { authorization = '', 'x-api-key': key = '' } }: IncomingMessage): Identity {
    const { directory } = this.pool;
    const grant = directory.grantOf(tokenOf(authorization)) ?? directory.grantOf(String(key));
    if (grant) return { caller: grant.caller, grant };
    throw new OpenEnvError(
      'unauthorized',
      "The API key must be an episode's token (episode.agent_token in the state), which dies at the next reset or close.",
      { headers: CHALLENGE },
    );
  }

  private async byLogin(token: string, address?: string): Promise<Identity> {
    const caller = await this.logins.callerOf(token, address);
    if (!caller) throw this.oauth.invalidToken('The application does not accept the token.');
    return { caller, confirm: () => this.byLogin(token, address) };
  }

  private match(token: string): Identity | undefined {
    const presented = hash(token);
    return this.known.filter((each) => timingSafeEqual(each.hash, presented))[0]?.identity;
  }
}

/** Basic carries the token as its password: a URL is the only place where older Python clients can put one. */
function tokenOf(authorization: string): string {
  const [, scheme = '', value = ''] = /^(bearer|basic) +(\S+)$/i.exec(authorization) ?? [];
  if (scheme.toLowerCase() !== 'basic') return value;
  const credentials = Buffer.from(value, 'base64').toString();
  return credentials.includes(':') ? credentials.slice(credentials.indexOf(':') + 1) : '';
}

import type { IncomingMessage } from 'node:http';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { parseMessage } from '../../protocol/json.js';
import { identityOf } from '../auth/access.js';
import { RateLimiter } from '../auth/rate-limiter.js';
import { Gateway } from '../http/gateway.js';
import { CloseCode, type SocketHandler, type SocketLoop } from '../http/socket-loop.js';
import { Sockets } from '../http/sockets.js';
import type { AgentRequest } from '../rpc/agent-requests.js';
import { PlainRpc, rpcId } from '../rpc/plain-rpc.js';

/** Plain JSON-RPC on a socket at `/mcp`: one session a connection. */
@Injectable()
export class McpGateway extends Gateway implements OnModuleInit {
  static readonly path = '/mcp';

  constructor(
    private readonly sockets: Sockets,
    private readonly pool: SessionPool,
    private readonly rpc: PlainRpc,
    private readonly rateLimiter: RateLimiter,
  ) {
    super();
  }

  onModuleInit(): void {
    this.sockets.serve(this.server, {
      path: McpGateway.path,
      access: 'agent',
      connect: (loop, request) => this.connect(loop, request),
      refuse: (error, text) => this.rpc.refuse(idIn(text), error),
    });
  }

  private connect(loop: SocketLoop, upgrade: IncomingMessage): SocketHandler {
    const { caller, grant, expiresAt = Infinity, confirm } = identityOf(upgrade);
    const address = upgrade.socket.remoteAddress;
    const session = grant?.session ?? this.pool.open('mcp', caller);
    const request: AgentRequest = { caller, grant, session, transport: 'mcp-ws', startsItself: true };
    const expire = () => loop.finish(CloseCode.policy, 'The token is no longer valid.');
    if (grant) grant.revoked.signal.addEventListener('abort', expire);
    else session.socket = { onSessionClosed: () => loop.finish(CloseCode.normal, 'The session was closed.') };

    return {
      answer: async (text) => {
        try {
          if (Date.now() > expiresAt) {
            expire();
            throw new OpenEnvError('unauthorized', 'The access token has expired.');
          }
          this.rateLimiter.take(caller, address);
          if (confirm) await confirm();
        } catch (error) {
          return this.rpc.refuse(idIn(text), error, request);
        }
        return this.rpc.answer(parseMessage(text), request);
      },
      refuse: (error) => this.rpc.refuse(null, error, request),
      end: () => {
        if (grant) return grant.revoked.signal.removeEventListener('abort', expire);
        session.socket = undefined;
        void session.close();
      },
    };
  }
}

function idIn(text = '') {
  try {
    return rpcId(parseMessage(text));
  } catch {
    return null;
  }
}

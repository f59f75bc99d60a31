import type { IncomingMessage } from 'node:http';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import { Harnesses } from '../../features/harness/harnesses.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { identityOf } from '../auth/access.js';
import { RateLimiter } from '../auth/rate-limiter.js';
import { errorFrame } from '../http/error-frame.js';
import { Gateway } from '../http/gateway.js';
import type { SocketHandler, SocketLoop } from '../http/socket-loop.js';
import { Sockets } from '../http/sockets.js';
import { HarnessSocket } from './harness-socket.js';

/** `/harness`: an agent's turns, in production. One connection is one session and one running harness. */
@Injectable()
export class HarnessGateway extends Gateway implements OnModuleInit {
  static readonly path = '/harness';

  constructor(
    private readonly sockets: Sockets,
    private readonly pool: SessionPool,
    private readonly rateLimiter: RateLimiter,
    private readonly harnesses: Harnesses,
  ) {
    super();
  }

  onModuleInit(): void {
    this.sockets.serve(this.server, {
      path: HarnessGateway.path,
      access: 'agent',
      speaksFirst: true,
      connect: (loop, request) => this.connect(loop, request),
      refuse: (error) => errorFrame(this.pool.served.refuse(error)),
    });
  }

  private connect(loop: SocketLoop, upgrade: IncomingMessage): SocketHandler {
    const { caller, grant, expiresAt, confirm } = identityOf(upgrade);
    // Its holder needs no scopes, so a harness could otherwise start another with more rights than its own.
    if (grant)
      throw new OpenEnvError('forbidden', "/harness needs an agent's credential, not an episode's token.");
    const address = upgrade.socket.remoteAddress;
    const admit = async () => {
      this.rateLimiter.take(caller, address);
      await confirm?.();
    };
    return new HarnessSocket(
      loop,
      this.pool.open('harness', caller),
      this.pool.served,
      this.harnesses,
      admit,
      expiresAt,
    );
  }
}

import type { IncomingMessage } from 'node:http';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { SessionPool, unknownSession } from '../../engine/sessions/session-pool.js';
import type { Session } from '../../engine/sessions/session.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { identityOf } from '../auth/access.js';
import { errorFrame } from '../http/error-frame.js';
import { Gateway } from '../http/gateway.js';
import type { SocketLoop } from '../http/socket-loop.js';
import { Sockets } from '../http/sockets.js';
import { PlainRpc } from '../rpc/plain-rpc.js';
import { TrainerSocket } from './trainer-socket.js';

/** `/ws`: reset, step and state for infrastructure, in both modes. */
@Injectable()
export class WsGateway extends Gateway implements OnModuleInit {
  static readonly path = '/ws';

  constructor(
    private readonly sockets: Sockets,
    private readonly pool: SessionPool,
    private readonly rpc: PlainRpc,
  ) {
    super();
  }

  onModuleInit(): void {
    this.sockets.serve(this.server, {
      path: WsGateway.path,
      access: 'infrastructure',
      connect: (loop, request) => this.connect(loop, request),
      refuse: (error) => errorFrame(this.pool.served.refuse(error)),
    });
  }

  private connect(loop: SocketLoop, request: IncomingMessage): TrainerSocket {
    const { caller } = identityOf(request);
    const id = new URL(request.url ?? '', 'ws://host').searchParams.get('session_id');
    const session = id ? this.attachable(id) : this.pool.open('ws', caller);
    if (!id) session.closeOnDetach = true;
    return new TrainerSocket(loop, session, { caller, transport: 'ws', session }, this.pool.served, this.rpc);
  }

  private attachable(id: string): Session {
    const session = this.pool.find(id);
    if (!session || session.kind === 'one-off') throw unknownSession(id);
    if (session.socket)
      throw new OpenEnvError('unknown_session', `Session ${id} already has a socket attached.`);
    return session;
  }
}

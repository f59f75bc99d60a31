import type { IncomingMessage } from 'node:http';
import type { OnModuleInit } from '@nestjs/common';
import { WebSocketGateway, WebSocketServer } from '@nestjs/websockets';
import type { WebSocketServer as Server } from 'ws';
import { SessionPool, unknownSession } from '../../engine/sessions/session-pool.js';
import type { Session } from '../../engine/sessions/session.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { identityOf } from '../auth/access.js';
import type { SocketLoop } from '../http/socket-loop.js';
import { Sockets } from '../http/sockets.js';
import { PlainRpc } from '../rpc/plain-rpc.js';
import { errorFrame, TrainerConversation } from './trainer-conversation.js';

/** `/ws`: reset, step and state for infrastructure, in both modes. */
@WebSocketGateway({ path: '/ws' })
export class WsGateway implements OnModuleInit {
  @WebSocketServer() private readonly server?: Server;

  constructor(
    private readonly sockets: Sockets,
    private readonly pool: SessionPool,
    private readonly rpc: PlainRpc,
  ) {}

  onModuleInit(): void {
    this.sockets.serve(this.server, {
      access: 'infrastructure',
      connect: (loop, request) => this.connect(loop, request),
      refuse: (error) => errorFrame(this.pool.served.refuse(error)),
    });
  }

  private connect(loop: SocketLoop, request: IncomingMessage): TrainerConversation {
    const { caller } = identityOf(request);
    const id = new URL(request.url ?? '', 'ws://host').searchParams.get('session_id');
    const session = id ? this.attachable(id) : this.pool.open('ws', caller);
    if (!id) session.closeOnDetach = true;
    return new TrainerConversation(
      loop,
      session,
      { caller, transport: 'ws', session },
      this.pool.served,
      this.rpc,
    );
  }

  private attachable(id: string): Session {
    const session = this.pool.find(id);
    if (!session || session.kind === 'one-off') throw unknownSession(id);
    if (session.socket)
      throw new OpenEnvError('unknown_session', `Session ${id} already has a socket attached.`);
    return session;
  }
}

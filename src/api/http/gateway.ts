import type { Type } from '@nestjs/common';
import type { WebSocketServer } from 'ws';

/** A socket door. On our own server `Mount` makes it a Nest gateway. In a host it stays clear of the host's adapter. */
export abstract class Gateway {
  /** Nest sets it on a gateway of its own. */
  protected readonly server?: WebSocketServer;
}

export type GatewayClass = Type<Gateway> & { readonly path: string };

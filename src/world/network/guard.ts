import { guardDatagrams } from './datagrams.js';
import { guardHttp2, guardUndici } from './http-clients.js';
import { guardSockets } from './sockets.js';

let isGuarding = false;

/** Makes Node's network clients ask the calling episode's environment before they send anything. */
export function guardConnections(): void {
  if (isGuarding) return;
  isGuarding = true;
  guardSockets();
  guardDatagrams();
  guardHttp2();
  guardUndici();
}

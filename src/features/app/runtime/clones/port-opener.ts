// A helper that lasts as long as a parent. It opens ports in its clones' networks, and hands them to the server.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { messageOf } from '../../../../protocol/errors.js';
import type { Address } from '../../../../world/namespaces/listen-inside.js';
import { loadLibc } from '../../syscalls/libc.js';
import { join } from '../../syscalls/namespaces.js';

export interface PortOrder {
  /** A process in that network. */
  holder: number;
  addresses: Address[];
}

/** It takes one order at a time, and answers with one message for each address, or with a failure. */
export function openPorts(koffi: string): void {
  loadLibc(koffi);
  const open = async ({ holder, addresses }: PortOrder) => {
    const servers = addresses.map(() => createServer());
    try {
      join(holder, ['net']);
      await Promise.all(servers.map((server, at) => once(server.listen(addresses[at]), 'listening')));
    } finally {
      // Back to the parent's, so that the clone's can go with its episode.
      join(1, ['net']);
    }
    for (const server of servers) process.send?.({}, server, () => server.close());
  };
  process.on('message', (order: PortOrder) => {
    open(order).catch((error: unknown) => process.send?.({ failure: messageOf(error) }));
  });
  process.send?.({});
}

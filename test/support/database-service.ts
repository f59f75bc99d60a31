// An application's database service with no application: the test's own clients connect to it.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import pg from 'pg';
import { PostgresSource } from '../../src/features/app/services/postgres/postgres.js';
import { atEnd } from './cleanup.js';

async function listen(onSocket) {
  const server = createServer({ noDelay: true }, (socket) => onSocket(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return server;
}

async function socketPair() {
  const server = await listen(() => {});
  const near = connect({ port: server.address().port, host: '127.0.0.1', noDelay: true }).on(
    'error',
    () => {},
  );
  const [far] = await once(server, 'connection');
  server.close();
  return [near, far];
}

/** A test may close it early. */
function closeOnce(closable) {
  const close = closable.close.bind(closable);
  let closing;
  return (closable.close = () => (closing ??= close()));
}

export async function sourceOf(database) {
  const source = await PostgresSource.of(database, { database, env: { DB: '${DATABASE_URL}' } });
  atEnd(closeOnce(source));
  await source.seal();
  return source;
}

/** A service, with what it has told its host. */
export async function serviceOf(source) {
  const told = { losses: [], waits: [] };
  const service = await source.open({
    waitFor: (cause, work) => (told.waits.push(cause), work),
    lose: (cause) => told.losses.push(cause),
    refused: (destination) => told.losses.push(destination),
  });
  atEnd(closeOnce(service));
  service.setTime({ seed: '1', startMs: 0, offsetMs: 0 });
  return Object.assign(service, { told });
}

/** An address whose connections go to `service`, and can be led on to another as a clone's are. */
export async function relayTo(service) {
  const links = new Set();
  const join = async (link) => {
    const [near, far] = await socketPair();
    link.front.pipe(near).pipe(link.front);
    return Object.assign(link, { near, far }).far;
  };
  const cut = ({ front, near }) => {
    front.unpipe(near);
    near.unpipe(front).destroy();
  };
  const server = await listen(async (front) => {
    const link = { front };
    links.add(link);
    front.once('close', () => links.delete(link));
    service.endpoints[0].accept(await join(link), 'native');
  });
  // A connection that has been detached is nobody else's to close.
  atEnd(() => {
    server.close();
    for (const { front, near, far } of links) for (const socket of [front, near, far]) socket?.destroy();
  });
  const url = service.variables.DATABASE_URL.replace(/:\d+\//, `:${server.address().port}/`);
  return {
    url,
    async client(config = {}) {
      const client = new pg.Client({ connectionString: url, ...config }).on('error', () => {});
      await client.connect();
      return Object.assign(client, {
        rows: async (...query) => [await client.query(...query)].flat().at(-1).rows,
      });
    },
    /** Gives the source of the clones. */
    async freeze() {
      await service.drain();
      for (const link of links) link.session = await service.endpoints[0].detach(link.far);
      return service.freeze();
    },
    /** With `renews`, the clone is undone first. */
    async moveTo(clone, { renews = false } = {}) {
      service = clone;
      const moving = [...links].filter(({ session }) => session);
      moving.forEach(cut);
      if (renews) await clone.renew();
      for (const link of moving) await clone.endpoints[0].resume(await join(link), 'native', link.session);
      await clone.started();
    },
  };
}

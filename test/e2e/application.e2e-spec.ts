import { randomUUID } from 'node:crypto';
import { startIssuer } from '../support/issuer.js';
import { serveWithJournal } from '../support/lab.js';
import { AGENT, INFRA, MODES } from '../support/server.js';
import { AGENT_TRANSPORTS, TRANSPORTS, transportsOf } from '../support/transports.js';

const CLERK = { id: 'ada', claims: { roles: ['clerk'] } };
const GUEST = { id: 'bob', scopes: ['books'], claims: { roles: ['guest'] } };
const FORBIDDEN = { error: 'Forbidden resource' };
const DIALECTS = Object.keys(AGENT_TRANSPORTS);

describe.each(
  MODES.flatMap((mode) => [
    [mode, '0'],
    [mode, '1'],
  ]),
)('in %s with %s workers', (mode, workers) => {
  const inSimulation = mode === 'simulation' ? describe : () => {};
  let server, issuer;

  beforeAll(async () => {
    issuer = await startIssuer();
    const settings = { OPENENV_MODE: mode, OPENENV_WORKERS: workers, OPENENV_AGENT_TOKEN: AGENT };
    server = await serveWithJournal('shop.ts', { ...settings, ...issuer.settings });
  });

  async function expectStopped(door) {
    const order = randomUUID();
    expect(await door.call('refund', { order })).toMatchObject(FORBIDDEN);
    expect(server.count(`refund ${order}`)).toBe(0);
  }

  async function expectLetIn(door) {
    const order = randomUUID();
    expect((await door.call('refund', { order })).text).toContain(order);
    expect(server.count(`refund ${order}`)).toBe(1);
  }

  async function episode(reset) {
    const trainer = await server.socket();
    const { metadata } = await trainer.reset(reset);
    return { ...trainer, id: metadata?.trajectory_id, token: (await trainer.state()).episode.agent_token };
  }

  it.each(transportsOf(mode))('a guard stops a call by %s, and the tool does not run', async (name) => {
    await expectStopped(await TRANSPORTS[name](server));
  });

  it.each(DIALECTS)('a guard judges an agent, an episode token and a JWT by %s', async (name) => {
    const open = (token) => AGENT_TRANSPORTS[name](server, token);
    await expectStopped(await open(AGENT));
    await expectStopped(await open((await episode()).token));
    await expectStopped(await open(await issuer.sign({ roles: ['guest'] })));
    await expectLetIn(await open(await issuer.sign({ roles: ['clerk'] })));
  });

  it('guards resources and prompts', async () => {
    const clerk = { token: await issuer.sign({ roles: ['clerk'] }) };
    for (const [method, params] of [
      ['resources/read', { uri: 'shop://takings' }],
      ['prompts/get', { name: 'manual' }],
    ]) {
      expect((await server.rpc(method, params)).error.message).toBe('Forbidden resource');
      expect(await server.rpc(method, params, clerk)).toHaveProperty('result');
    }
  });

  it("gives a service's HttpException to the agent", async () => {
    const door = await AGENT_TRANSPORTS['plain POST'](server, await issuer.sign({ roles: ['clerk'] }));
    expect(await door.call('refund', { order: 'none' })).toEqual({ error: 'There is no such order.' });
  });

  it('builds a request-scoped provider for each instance, with the caller of each call', async () => {
    const [first, second] = [await episode(), await episode()];
    expect((await first.call('whoami')).observation.result.data).toEqual({
      ids: ['infrastructure', 'infrastructure'],
      calls: 1,
    });
    const { ids, calls } = (await server.rpc('tools/call', { name: 'whoami' }, { token: first.token })).result
      .data;
    expect([ids[1], calls]).toEqual([ids[0], 2]);
    expect(ids[0]).not.toBe('infrastructure');
    expect((await second.call('whoami')).observation.result.data.calls).toBe(1);
  });

  it('serves the controllers and gateways of imported modules: in simulation to infrastructure alone', async () => {
    const open = mode === 'production';
    const statusOf = async (token) => [
      (await server.post('/orders/refund', { order: 'a' }, { token })).status,
      await server.socket('/live', { token }).then(
        () => 101,
        ({ status }) => status,
      ),
    ];
    for (const token of [null, AGENT, (await episode()).token])
      expect(await statusOf(token)).toEqual(open ? [201, 101] : [401, 401]);
    expect(await statusOf(INFRA)).toEqual([201, 101]);
    expect((await server.get('/health', { token: null })).body).toEqual({ shop: 'open' });
    expect(server.output.stdout).toMatch(/imported +POST \/orders\/refund, GET \/health, LiveGateway/);
  });

  it('builds the real provider in production alone', () => {
    expect(server.count('real provider built') > 0).toBe(mode === 'production');
  });

  inSimulation('after actAs', () => {
    it.each(['/ws step', '/ws mcp frame', 'HTTP step'])('guards judge that caller by %s', async (name) => {
      await expectLetIn(await TRANSPORTS[name](server, { as: CLERK }));
      await expectStopped(await TRANSPORTS[name](server, { as: GUEST }));
    });

    it.each(DIALECTS)('guards judge that caller under an episode token by %s', async (name) => {
      await expectLetIn(await AGENT_TRANSPORTS[name](server, (await episode({ as: CLERK })).token));
      await expectStopped(await AGENT_TRANSPORTS[name](server, (await episode({ as: GUEST })).token));
    });

    it('a missing scope is a failed step, recorded with its caller', async () => {
      const clerk = await episode({ as: CLERK });
      expect((await clerk.call('audit')).observation.error.message).toMatch(/needs .* the scope books/);
      const { steps } = (await server.get(`/trajectories/${clerk.id}`)).body;
      expect(steps[1].caller).toEqual({ kind: 'oauth', id: 'ada', scopes: [] });
      for (const reset of [{ as: GUEST }, {}])
        expect((await (await episode(reset)).call('audit')).observation.error).toBeNull();
    });

    it('a caller of the wrong form fails the reset', async () => {
      expect((await (await server.socket()).reset({ as: { id: 'ada', roles: [] } })).message).toMatch(
        /roles/,
      );
    });

    it('50 episodes at once each see only their own fake, three modules deep', async () => {
      await server.post('/orders/refund', { order: 'outside' });
      const play = async (_, n) => {
        const trainer = await episode({ as: CLERK });
        const orders = [1, 2, 3].map((step) => `${n}`.repeat(step));
        for (const [step, order] of orders.entries())
          expect((await trainer.call('refund', { order })).observation.result.data).toEqual(
            orders.slice(0, step + 1),
          );
        expect((await trainer.state()).refunds).toEqual(orders);
      };
      await Promise.all(Array.from({ length: 50 }, play));
      expect(server.count('real provider built')).toBe(0);
    });

    it("a fork has its parent's caller and fake, though the class has a snapshot", async () => {
      const parent = await episode({ as: CLERK });
      await parent.call('refund', { order: 'a' });
      const fork = await episode({ fork_from: parent.id });
      expect((await fork.call('refund', { order: 'b' })).observation.result.data).toEqual(['a', 'b']);
      expect((await fork.call('whoami')).observation.result.data).toMatchObject({
        sub: 'ada',
        ids: ['ada', 'ada'],
      });
      expect((await parent.state()).refunds).toEqual(['a']);
      expect((await server.post(`/trajectories/${fork.id}/replay`)).body.matches).toBe(true);
    });
  });
});

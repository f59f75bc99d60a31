import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { startIssuer } from './issuer.js';
import { AGENT, fixture, ROOT, serve } from './server.js';
import { eventually } from './wait.js';

const NUMBER = '4111 1111 1111 1111';
const SECRETS = /4111[ -]?1111|ada\.hidden|\b7391\b(?![.\d])(?<![.\d-]7391)/;

export const serveTill = (env) =>
  serve(
    fixture('till.ts'),
    { OPENENV_MODE: 'production', OPENENV_AGENT_TOKEN: AGENT, OPENENV_LOG_LEVEL: 'warn', ...env },
    { args: ['--import', fixture('tracing.js'), join(ROOT, 'dist/main.js')] },
  );
export const spansOf = ({ cwd }) =>
  readFileSync(join(cwd, 'spans.jsonl'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
export const auditOf = (server) => server.logs().filter(({ msg }) => msg.startsWith('audit'));

/** One session. Each call gives its value, or its error's message. */
export async function sessionOn(server, token = AGENT) {
  const { session_id } = (await server.rpc('openenv/session/create', {}, { token })).result;
  const call = async (name, args = {}) => {
    const { result, error } = await server.rpc(
      'tools/call',
      { name, arguments: args, session_id },
      { token },
    );
    return error?.message ?? result.data;
  };
  return Object.assign(call, { close: () => server.rpc('openenv/session/close', { session_id }, { token }) });
}

/** `open` gives a store's `url`, all its `bytes`, and ways to `stop` and `start` it. */
export function auditSuite(open) {
  let store, server, issuer;
  beforeAll(async () => {
    [store, issuer] = await Promise.all([open(), startIssuer()]);
    server = await serveTill({
      ...issuer.settings,
      OPENENV_STORE: store.url,
      OPENENV_STORE_CLAIMS: 'roles, org.id',
    });
  });
  const recordOf = async ({ trajectory_id }) => (await server.get(`/trajectories/${trajectory_id}`)).body;
  const lastLine = (expected) =>
    eventually(() => (expect(auditOf(server).at(-1)).toMatchObject(expected), auditOf(server).at(-1)));

  it('keeps the listed claims, and closes a trajectory with no reward', async () => {
    const call = await sessionOn(
      server,
      await issuer.sign({ roles: ['clerk'], org: { id: 7, tax: 'x' }, email: 'x' }),
    );
    await call('refund');
    const line = await lastLine({ tool: 'refund', caller: 'ada' });
    expect(await recordOf(line)).toMatchObject({ end_reason: null, total_reward: null });
    await call.close();
    await eventually(async () =>
      expect(await recordOf(line)).toMatchObject({ end_reason: 'closed', total_reward: null }),
    );
    expect((await recordOf(line)).steps[1].caller.claims).toEqual({ roles: ['clerk'], org: { id: 7 } });
  });

  it('keeps a redacted value out of every byte of the store, log, spans and exports', async () => {
    const call = await sessionOn(server);
    const card = { number: NUMBER, cvc: '7391' };
    // Each in a session of its own, which has not yet met the value.
    const fresh = async (...args) => (await sessionOn(server))(...args);
    for (const as of ['value', 'text', 'both'])
      expect(JSON.stringify(await fresh('list', { as }))).toContain('ada.hidden');
    expect(await fresh('charge', { card, fail: 'refusal' })).toBe('4111111111111111 with 7391 was declined');
    expect(await fresh('charge', { card, fail: 'bug' })).toMatch(/unexpectedly/);
    expect(await fresh('charge', { card: NUMBER })).toMatch(/Invalid/);
    expect(await fresh('chrage', { card })).toMatch(/Unknown tool/);
    const code = `return (await tools.charge(${JSON.stringify({ card })})).receipt`;
    expect(JSON.stringify(await fresh('run_code', { code }))).toContain('Paid by 4111');
    expect(await call('charge', { card, note: `for ${NUMBER}, thanks` })).toMatchObject({ card });
    expect(await call('last_card')).toBe('4111111111111111');

    const { steps } = await recordOf(await lastLine({ tool: 'last_card' }));
    const hidden = { number: '[redacted]', cvc: '[redacted]' };
    expect(steps[1].action.arguments).toEqual({ card: hidden, note: 'for [redacted], thanks' });
    expect(steps[1].observation.result.data).toEqual({
      card: hidden,
      receipt: 'Paid by [redacted]',
      '[redacted]': true,
    });
    const exports = await Promise.all(
      ['native', 'chat'].map((format) => server.get(`/trajectories/export?format=${format}`)),
    );
    expect(exports[0].text).toContain('Ada');
    expect(server.output.stderr).toContain('No answer for [redacted]');
    const bytes = await store.bytes();
    expect(bytes).toContain('was declined');
    for (const text of [
      bytes,
      server.output.stderr,
      JSON.stringify(spansOf(server)),
      ...exports.map(({ text }) => text),
    ])
      expect(text.match(SECRETS)).toBeNull();
  });

  it('runs no tool while the store is down, and tells the truth of one that had begun', async () => {
    const [call, other] = [await sessionOn(server), await sessionOn(server)];
    expect([await call('refund'), await other('refund')]).toEqual([1, 1]);
    const hold = join(server.cwd, 'hold');
    const running = call('refund', { hold });
    await eventually(() => expect(existsSync(hold)).toBe(true));
    await store.stop();
    rmSync(hold);
    const oneOff = server.rpc('tools/call', { name: 'refund', arguments: { hold } }, { token: AGENT });
    const refusal = expect.stringMatching(/trajectory store/);
    expect(await Promise.all([running, other('refund'), oneOff.then(({ error }) => error.message)])).toEqual([
      2,
      refusal,
      refusal,
    ]);
    expect(existsSync(hold)).toBe(false);
    await eventually(() => {
      const lines = auditOf(server)
        .slice(-3)
        .map(({ outcome, unrecorded }) => [outcome, unrecorded]);
      expect(lines.sort()).toEqual([
        ['ok', true],
        ['unavailable', undefined],
        ['unavailable', undefined],
      ]);
    });

    await store.start();
    await eventually(async () => expect(await other('refund')).toBe(2));
    expect(await call('refund')).toBe(3);
    await call('last_card');
    const { steps } = await recordOf(await lastLine({ tool: 'last_card' }));
    expect(steps.map(({ observation }) => observation.result?.data)).toEqual([undefined, 3, null]);
  });
}

import { serveLab } from '../support/lab.js';
import { MODES } from '../support/server.js';
import { TRANSPORTS, transportsOf } from '../support/transports.js';
import { eventually } from '../support/wait.js';

const MB = 2 ** 20;

describe.each(MODES)('in %s', (mode) => {
  const [own, other] = mode === 'simulation' ? ['practice', 'live'] : ['live', 'practice'];
  let server;
  beforeAll(async () => {
    server = await serveLab({ OPENENV_MODE: mode, OPENENV_MAX_MESSAGE_BYTES: 3 * MB });
  });

  describe.each(transportsOf(mode))('by %s', (name) => {
    let tools;
    beforeAll(async () => {
      tools = await TRANSPORTS[name](server);
    });

    it("serves shared tools and this mode's, and neither lists nor calls the other's", async () => {
      const names = await tools.list();
      expect(names).toEqual(expect.arrayContaining(['add', own]));
      expect(names).not.toContain(other);
      expect(await tools.call('give', { value: 'shared' })).toMatchObject({ text: 'shared' });
      expect(await tools.call(own)).toMatchObject({ text: own });
      expect((await tools.call(other)).error).toContain(`Unknown tool "${other}"`);
    });

    it("picks this mode's twin and provider", async () => {
      expect((await tools.call('twin')).text).toBe(mode === 'simulation' ? 'simulated fake' : 'live real');
    });

    it('names the field of a bad or undeclared argument, in a DTO and in zod', async () => {
      expect((await tools.call('add', { n: -1 })).error).toMatch(/n: n must not be less than 0/);
      expect((await tools.call('add', { n: 1, constructor: 1 })).error).toMatch(
        /constructor: this field is not declared/,
      );
      expect((await tools.call('big', { size: 'x' })).error).toMatch(/size: .*expected number/);
      expect((await tools.call('big', { size: 1, sise: 1 })).error).toMatch(
        /sise: this field is not declared/,
      );
    });

    it("shows a ToolError's text, but only an id for any other exception", async () => {
      expect((await tools.call('refuse')).error).toBe('the request timed out, not found');
      const { error } = await tools.call('crash');
      expect(error).not.toMatch(/hunter2|lab\.ts/);
      const [, id] = /error id: (\w+)/.exec(error);
      await eventually(() => {
        const line = server.logs().find(({ error_id }) => error_id === id);
        expect(line.err.stack).toMatch(/db password=hunter2[^]*lab\.ts/);
        expect(line.session_id).toEqual(expect.any(String));
      });
    });

    it('carries a 2 MB action and a 5 MB observation', async () => {
      const { text } = await tools.call('big', { size: 5 * MB, padding: 'p'.repeat(2 * MB) });
      expect(text.length).toBe(5 * MB);
    });

    it('refuses a message past the size limit, names the limit, and goes on', async () => {
      const { error } = await tools.call('big', { size: 1, padding: 'p'.repeat(3 * MB) });
      expect(error).toContain(`limit of ${3 * MB} bytes`);
      expect((await tools.call('give', { value: 'after' })).text).toBe('after');
    });
  });

  it('refuses nesting 100,000 deep at every door', async () => {
    const deep = `{"type":"step","data":${'['.repeat(1e5)}${']'.repeat(1e5)}}`;
    const limit = /limit of 64 levels/;
    const trainer = await server.socket();
    expect((await trainer.ask(deep)).data.message).toMatch(limit);
    expect((await trainer.state()).step_count).toBe(0);
    expect((await (await server.socket('/mcp')).ask(deep)).error.message).toMatch(limit);
    expect((await server.post('/mcp', deep)).body.error.message).toMatch(limit);
    if (mode === 'simulation') expect((await server.post('/step', deep)).body.detail).toMatch(limit);
  });

  it('does not count brackets inside strings as nesting', async () => {
    const value = `\\"${'[{'.repeat(100)}\\`;
    expect((await server.rpc('tools/call', { name: 'give', arguments: { value } })).result.data).toBe(value);
  });

  it('closes a socket whose frame is far past the limit, after saying why', async () => {
    const socket = await server.socket();
    expect((await socket.ask('x'.repeat(20 * MB))).data.message).toContain(`limit of ${3 * MB} bytes`);
    expect(await socket.closed).toEqual({
      code: 1009,
      reason: expect.stringContaining('OPENENV_MAX_MESSAGE_BYTES'),
    });
  });
});

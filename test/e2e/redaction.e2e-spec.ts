import { sessionOn } from '../support/audit-suite.js';
import { AGENT, fixture, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

const ENV = { OPENENV_MODE: 'production', OPENENV_AGENT_TOKEN: AGENT, OPENENV_STORE: 'sqlite:store.db' };
const PASSWORD = 'green & thé\n2031!';

let server;
beforeAll(async () => (server = await serve(fixture('leaky.ts'), ENV, { spawn: true })));

/** Makes one call in a new session, and gives its stored observation as text. */
async function stored(name, args) {
  await (
    await sessionOn(server)
  )(name, args);
  const [{ id }] = (await server.get('/trajectories')).body.trajectories;
  return JSON.stringify((await server.get(`/trajectories/${id}`)).body.steps[1].observation);
}

it.each(['form', 'twice', 'lowerHex', 'html', 'ascii', 'refusal'])(
  'finds a value that is spelled as %s',
  async (how) => {
    const text = await stored('sign_in', { password: PASSWORD, how });
    expect(text).toContain('[redacted]');
    expect(text).not.toMatch(/green|2031!/);
  },
);

it('finds a value in base64, wherever it starts', async () => {
  const { result } = JSON.parse(await stored('sign_in', { password: PASSWORD, how: 'basic' }));
  expect(result.data.split(',')).toEqual(Array(3).fill(expect.stringMatching(/^.{0,6}\[redacted\].{0,3}$/)));
});

it.each(['resource', 'blob', 'lines', 'fenced'])('follows a path into JSON in a block: %s', async (as) => {
  const text = (await stored('find', { as })).replace(/(?<="blob":")[^"]+/g, atob);
  expect(text).toContain('[redacted]');
  expect(text).not.toContain('ada.hidden');
});

it.each([
  ['cause', 'The tool sign_in failed'],
  ['rejection', 'A promise that nothing awaited failed'],
  ['timer', 'A timer or listener failed'],
])('keeps a value out of the log of a %s', async (how, message) => {
  await stored('sign_in', { password: PASSWORD, how });
  const lineOf = () => JSON.stringify(server.logs().find(({ msg }) => msg === message).err);
  expect(await eventually(lineOf)).toContain('leaky.ts');
  expect(lineOf()).not.toMatch(/green|2031!/);
});

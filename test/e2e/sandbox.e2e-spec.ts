import { Environment, Sandbox, Tool } from 'openenv-nest';
import { testEnvironment } from 'openenv-nest/testing';
import { serve } from '../support/server.js';

class Remote extends Sandbox {
  exec = async (argv) => ({ stdout: argv.join(' '), stderr: '', exitCode: 0, timedOut: false });
}

function environment(options) {
  @Environment({ name: 'boxed', ...options })
  class Boxed {
    constructor(private readonly sandbox: Sandbox) {}

    @Tool({ description: 'Run it.' })
    async run() {
      return (await this.sandbox.exec(['far', 'away'])).stdout;
    }
  }
  return Boxed;
}

it('says what to install where there is no bubblewrap', () =>
  expect(serve('code', { PATH: '/nowhere' })).rejects.toThrow(/apt install bubblewrap/));

it.each(['providers', 'fakes'])('takes another Sandbox from %s', async (key) => {
  await using env = await testEnvironment(environment({ [key]: [{ provide: Sandbox, useClass: Remote }] }));
  expect((await env.call('run')).observation.result.data).toBe('far away');
});

it.each([
  [{ sandbox: { memory: 5 } }, /Unrecognized key: "memory"/],
  [{ sandbox: { diskMb: 5 }, providers: [{ provide: Sandbox, useClass: Remote }] }, /would do nothing/],
])('stops the start for %j', (options, message) =>
  expect(testEnvironment(environment(options))).rejects.toThrow(message),
);

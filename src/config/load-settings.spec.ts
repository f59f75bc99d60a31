import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '../../test/support/cleanup.js';
import { parseSettings } from './load-settings.js';

it('trims keywords, reads them in any case, and takes an empty value for none', () => {
  expect(parseSettings({ OPENENV_MODE: ' PRODUCTION ', PORT: '' })).toMatchObject({
    mode: 'production',
    port: 8000,
    storeUrl: undefined,
  });
});

it.each([
  [{ PORT: '80a' }, 'PORT must be a whole number from 0 to 65535, not "80a"'],
  [{ HOST: 'localhost:8000' }, 'HOST must be a host name'],
  [{ OPENENV_MAX_SESSIONS: '1,000' }, 'OPENENV_MAX_SESSIONS must be a whole number'],
  [{ OPENENV_STEP_TIMEOUT_S: '30s' }, 'OPENENV_STEP_TIMEOUT_S must be a number of seconds'],
  [{ OPENENV_ALLOWED_HOSTS: 'https://a.example' }, 'OPENENV_ALLOWED_HOSTS must be host names'],
  [
    { OPENENV_MODE: 'production', OPENENV_INFRA_AUTH: 'none' },
    'OPENENV_INFRA_AUTH must be token in production',
  ],
  [{ OPENENV_INFRA_TOKEN: 'a,b', OPENENV_AGENT_TOKEN: 'b' }, 'OPENENV_AGENT_TOKEN must differ'],
  [{ OPENENV_INFRA_TOKEN: 'a', OPENENV_INFRA_TOKEN_FILE: 'f' }, 'not both'],
  [{ OPENENV_AGENT_TOKEN_FILE: '/no/such/file' }, "OPENENV_AGENT_TOKEN_FILE can't be read"],
  [{ OPENENV_OAUTH_ISSUER: 'https://id.example' }, 'OPENENV_OAUTH_RESOURCE'],
])('refuses %j', (variables, message) => {
  expect(() => parseSettings(variables)).toThrow(message);
});

it('never quotes a bad secret', () => {
  expect(() => parseSettings({ OPENENV_STORE: 'mysql://u:hunter2@db' })).toThrow(
    /^OPENENV_STORE must be off, sqlite:PATH or a postgres:\/\/ URL\.$/,
  );
});

it('reads a secret from a file as Windows saves it', () => {
  const path = join(temporaryFolder(), 'token');
  writeFileSync(path, '\uFEFFone\r\ntwo\r\n');
  expect(parseSettings({ OPENENV_INFRA_TOKEN_FILE: path }).infraTokens).toEqual(['one', 'two']);
});

it.each([
  [{}, 'loopback'],
  [{ HOST: '0.0.0.0' }, 'nobody'],
  [{ OPENENV_AGENT_TOKEN: 'a' }, 'nobody'],
  [{ HOST: '::', OPENENV_AGENT_AUTH: 'none' }, 'anyone'],
])('with %j, lets %s use /mcp without a token', (variables, who) => {
  expect(parseSettings(variables).anonymousAgents).toBe(who);
});

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { dockerFolder, settingsOf } from '../support/compose.js';
import { ROOT } from '../support/server.js';

let cwd, tool, compose;
beforeAll(async () => ({ cwd, tool, compose } = await dockerFolder()));

it('compose.yaml takes its mode from OPENENV_MODE, listens on loopback and has no token', async () => {
  expect(settingsOf(await compose('compose.yaml'), 'openenv').mode).toBe('simulation');
  const project = await compose('compose.yaml', { OPENENV_MODE: 'production' });
  expect(settingsOf(project, 'openenv')).toMatchObject({
    mode: 'production',
    infraTokens: [],
    agentTokens: [],
  });
  expect(project.services.relay.ports).toMatchObject([{ host_ip: '127.0.0.1' }]);
});

it.each([
  ['compose.production.yaml', 'entrance', 'openenv', { mode: 'production' }],
  [
    'compose.cluster.yaml',
    'haproxy',
    'openenv-2',
    { mode: 'simulation', store: expect.stringMatching(/^postgres:/) },
  ],
])('%s publishes only its proxy, and reads its secrets from files', async (file, proxy, server, expected) => {
  const { services, secrets } = await compose(file);
  const token = readFileSync(secrets.infra_token.file, 'utf8');
  expect(Object.keys(services).filter((name) => services[name].ports)).toEqual([proxy]);
  expect(settingsOf({ services, secrets }, server)).toMatchObject({ ...expected, infraTokens: [token] });
  expect(token).toMatch(/^[\da-f]{48}$/);
  expect(JSON.stringify(services)).not.toContain(token);
});

it.each([
  ['compose.yaml', 'openenv'],
  ['compose.production.yaml', 'openenv'],
  ['compose.cluster.yaml', 'openenv-1'],
])("%s passes the model gateway's settings, and its key as a secret", async (file, server) => {
  const keyFile = join(cwd, 'secrets/model_api_key');
  writeFileSync(keyFile, 'sk-of-the-endpoint\n');
  const env = {
    OPENENV_MODEL_URL: 'http://engine:8001/v1',
    OPENENV_MODEL: 'policy',
    OPENENV_MODEL_CAPTURE: 'tokens',
    OPENENV_MODEL_MAX_CALLS: '7',
    OPENENV_MODEL_TIMEOUT_S: '9',
  };
  expect(settingsOf(await compose(file, env), server).modelApiKey).toBeUndefined();
  const { services, secrets } = await compose(file, { ...env, OPENENV_MODEL_API_KEY_FILE: keyFile });
  expect(settingsOf({ services, secrets }, server)).toMatchObject({
    modelUrl: env.OPENENV_MODEL_URL,
    model: 'policy',
    modelApiKey: 'sk-of-the-endpoint',
    modelCapture: 'tokens',
    modelMaxCalls: 7,
    modelTimeoutS: 9,
  });
  expect(secrets.model_api_key.file).toBe(keyFile);
  expect(services[server].secrets.map(({ source }) => source)).toContain('model_api_key');
  expect(JSON.stringify(services)).not.toContain('sk-of-the-endpoint');
});

it('the kustomize base builds, with the HAProxy configuration that is tested', async () => {
  const built = await tool('kustomize', ['build', 'kubernetes']);
  expect(new Set(built.match(/(?<=^kind: )\w+/gm))).toEqual(
    new Set(['ConfigMap', 'Service', 'Deployment', 'StatefulSet', 'PodDisruptionBudget', 'NetworkPolicy']),
  );
  expect(built).toContain('leastconn');
  expect(built.match(/name: openenv-haproxy-\w+/g)).toHaveLength(2);
});

it('only the server is allowed namespaces, and it gets no capability for that', async () => {
  const { services } = await compose(join(ROOT, 'examples/helpdesk/compose.yaml'));
  const loosened = Object.keys(services).filter((name) => services[name].security_opt.length > 1);
  expect([loosened, services.openenv.cap_drop, services.openenv.cap_add]).toEqual([
    ['openenv'],
    ['ALL'],
    undefined,
  ]);

  const objects = parseAllDocuments(await tool('kustomize', ['build', 'kubernetes-namespaces'])).map((each) =>
    each.toJS(),
  );
  const pods = objects.flatMap(({ spec }) => spec?.template?.spec ?? []);
  expect(
    pods
      .filter(({ hostUsers }) => hostUsers === false)
      .map(({ containers }) => containers[0].securityContext),
  ).toEqual([
    {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'Localhost', localhostProfile: 'openenv.json' },
      appArmorProfile: { type: 'Unconfined' },
      procMount: 'Unmasked',
    },
  ]);
});

it("the image's build context has each script that the Dockerfile copies", () => {
  const scripts = readFileSync(join(ROOT, 'docker/Dockerfile'), 'utf8').match(/scripts\/[\w.-]+/g);
  const kept = readFileSync(join(ROOT, '.dockerignore'), 'utf8').split('\n');
  expect(kept).toEqual(expect.arrayContaining(scripts.map((script) => `!${script}`)));
});

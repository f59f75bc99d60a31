import { once } from 'node:events';
import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { cli } from '../support/cli.js';
import { dockerFolder, settingsOf } from '../support/compose.js';
import { startHaproxy } from '../support/haproxy.js';
import { mockModel, says } from '../support/mock-model.js';
import { query, startPostgres } from '../support/postgres.js';
import { ROOT, run, serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

const HELPDESK = join(ROOT, 'examples/helpdesk');
const FILES = readdirSync(join(ROOT, 'docker')).filter((name) => /^compose\b/.test(name));
const PINNED = /^(postgres:\d+\.\d+|[\w-]+:\d+\.\d+\.\d+)(-[a-z-]+)?$/;
const read = (...path) => readFileSync(join(...path), 'utf8');

let cwd, compose, objects;
const projects = {};
beforeAll(async () => {
  const docker = await dockerFolder();
  ({ cwd, compose } = docker);
  for (const file of FILES) projects[file] = await compose(file);
  projects.helpdesk = await compose(join(HELPDESK, 'compose.yaml'));
  objects = parseAllDocuments(await docker.tool('kustomize', ['build', 'kubernetes'])).map((each) =>
    each.toJS(),
  );
});

describe('compose', () => {
  it.each([...FILES, 'helpdesk'])('%s pins and confines every container', (file) => {
    for (const service of Object.values(projects[file].services)) {
      expect(service).toMatchObject({
        read_only: true,
        cap_drop: ['ALL'],
        user: expect.stringMatching(/^[1-9]/),
        security_opt: expect.arrayContaining(['no-new-privileges:true']),
      });
      expect([service.cpus, service.mem_limit, service.pids_limit].map((limit) => limit > 0)).toEqual([
        true,
        true,
        true,
      ]);
      // Our own image is built here, from a pinned base.
      if (!service.build && service.pull_policy !== 'never') expect(service.image).toMatch(PINNED);
      expect(
        (service.volumes ?? []).filter(({ type, source }) => type === 'bind' && !existsSync(source)),
      ).toEqual([]);
    }
  });

  it.each(['docker/Dockerfile', 'templates/project/Dockerfile'])('%s has a pinned base', (file) => {
    expect(/^ARG BASE=(.+)/m.exec(read(ROOT, file))[1]).toMatch(PINNED);
  });

  it.each(FILES.filter((file) => !file.includes('production')))(
    '%s gives simulation no way out but the proxy',
    async (file) => {
      const { services, networks } = await compose(file, { EGRESS: 'engine:8001' });
      const servers = Object.values(services).filter(
        ({ environment }) => environment?.OPENENV_MODE === 'simulation',
      );
      expect(servers).not.toEqual([]);
      for (const server of servers) {
        expect(Object.keys(server.networks).filter((name) => !networks[name].internal)).toEqual([]);
        expect(server).toMatchObject({
          networks: { inside: null },
          environment: { https_proxy: 'http://egress:3128' },
        });
      }
      expect(services.egress).toMatchObject({
        networks: { inside: null },
        environment: { EGRESS: 'engine:8001' },
      });
      expect(services.egress.ports).toBeUndefined();
    },
  );

  it("training and production share no secret, and no server has the administrator's", () => {
    const [training, production] = ['cluster', 'production'].map((name) => {
      const { secrets, services } = projects[`compose.${name}.yaml`];
      const admitted = Object.keys(services).filter((key) =>
        services[key].secrets?.some(({ source }) => source === 'admin_password'),
      );
      expect(admitted).toEqual(['postgres']);
      return new Set(Object.values(secrets).flatMap(({ file }) => read(file).match(/[\da-f]{48}/) ?? []));
    });
    expect([training.size, production.size, new Set([...training, ...production]).size]).toEqual([3, 5, 8]);
  });

  it('make-secrets.sh refuses a secret that was copied to both', async () => {
    const { cwd } = await dockerFolder();
    copyFileSync(join(cwd, 'secrets/training/infra_token'), join(cwd, 'secrets/production/agent_token'));
    expect(await run('./make-secrets.sh', [], { cwd }).exited).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('are the same'),
    });
  });

  it.each(['compose.yaml', 'compose.production.yaml'])(
    '%s takes OAuth with no static agent token',
    async (file) => {
      const project = await compose(file, {
        OPENENV_OAUTH_ISSUER: 'https://id.example.com',
        OPENENV_OAUTH_RESOURCE: 'https://env.example.com/mcp',
        OPENENV_OAUTH_AUDIENCE: 'api://env',
        OPENENV_OAUTH_JWKS_URL: 'https://id.example.com/keys',
      });
      expect(settingsOf(project, 'openenv')).toMatchObject({
        agentTokens: [],
        oauthAudience: 'api://env',
        oauthJwksUrl: 'https://id.example.com/keys',
      });
      expect(project.services.openenv.secrets.map(({ source }) => source)).not.toContain('agent_token');
    },
  );

  it('production has a static token without OAuth, and records when told to', async () => {
    const file = 'compose.production.yaml';
    expect(settingsOf(projects[file], 'openenv')).toMatchObject({
      agentTokens: [expect.any(String)],
      storeUrl: undefined,
    });
    expect(settingsOf(await compose(file, { RECORD: '1' }), 'openenv').storeUrl).toMatch(/\/trajectories$/);
  });
});

describe('Kubernetes', () => {
  const pods = () => objects.flatMap(({ spec }) => spec?.template ?? []);

  it('pins and confines every container', () => {
    expect(pods()).toHaveLength(4);
    for (const container of pods().flatMap(({ spec }) => spec.containers)) {
      expect(container).toMatchObject({
        image: expect.stringMatching(PINNED),
        resources: { limits: { cpu: expect.any(String), memory: expect.any(String) } },
        securityContext: {
          readOnlyRootFilesystem: true,
          allowPrivilegeEscalation: false,
          capabilities: { drop: ['ALL'] },
        },
      });
    }
  });

  it("lets the replicas reach only the store, the proxy and DNS, and hides the administrator's password", () => {
    const { spec } = objects.find(
      ({ kind, metadata }) => kind === 'NetworkPolicy' && metadata.name === 'openenv',
    );
    expect([
      spec.policyTypes,
      spec.egress.map(({ to }) => to.map(({ podSelector }) => Object.values(podSelector.matchLabels)[0])),
    ]).toEqual([
      ['Ingress', 'Egress'],
      [['openenv-postgres'], ['openenv-egress'], ['kube-dns']],
    ]);
    const { volumes } = pods().find(
      ({ metadata }) => metadata.labels.app === spec.podSelector.matchLabels.app,
    ).spec;
    expect(volumes.flatMap(({ secret }) => secret?.items.map(({ key }) => key) ?? [])).toEqual([
      'infra_token',
      'database_url',
    ]);
  });
});

describe('the roles, on a real PostgreSQL that asks for passwords', () => {
  let postgres;
  const local = (url) => url.replace(/@[^/]+/, `@${new URL(postgres.url).host}`);
  const urlOf = (name) => local(read(cwd, 'secrets', name));
  const psql = (url, file, env) =>
    run('psql', ['-X', '-v', 'ON_ERROR_STOP=1', '-f', file, url], { env }).exited;
  const roles = (url, folder) =>
    psql(url, join(cwd, 'postgres/roles.sql'), { SECRETS: join(cwd, 'secrets', folder) });

  beforeAll(async () => {
    postgres = await startPostgres();
    await query(postgres.url, "create role openenv login superuser password 'old'");
    await query(postgres.url, 'create database openenv owner openenv');
    const [{ hba_file }] = await query(postgres.url, 'show hba_file');
    writeFileSync(
      hba_file,
      'host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n',
    );
    postgres.stop();
    postgres.start();
  });

  it("take over an older volume's tables, and give the server and the reader no more than they need", async () => {
    const old = local('postgres://openenv:old@postgres/openenv');
    await (await serve('echo', { OPENENV_STORE: old })).stop();
    expect((await roles(old, 'nowhere')).stderr).toContain('Run make-secrets.sh');
    expect(await roles(old, 'training')).toMatchObject({ code: 0, stderr: '' });
    await expect(query(old, 'select')).rejects.toThrow(/password/);
    const replica = await serve('echo', { OPENENV_STORE: urlOf('training/database_url') });
    expect((await replica.post('/reset', {})).status).toBe(200);
    await replica.stop();

    const admin = old.replace(':old@', `:${read(cwd, 'secrets/training/admin_password')}@`);
    expect(await roles(admin, 'production')).toMatchObject({ code: 0, stderr: '' });
    const [shop, store, reader] = ['database', 'store', 'reader'].map((name) =>
      urlOf(`production/${name}_url`),
    );
    const server = await serve('retail', {
      OPENENV_MODE: 'production',
      RETAIL_DATABASE_URL: shop,
      OPENENV_STORE: store,
    });
    await server.rpc('tools/call', { name: 'list_all_product_types' });
    expect((await cli(['drift', 'retail', '--store', reader])).result).toMatchObject({
      ok: true,
      trajectories: 1,
    });
    expect(
      await query(
        shop,
        'select rolsuper or rolcreaterole or rolcreatedb as mighty from pg_roles where rolname = user',
      ),
    ).toEqual([{ mighty: false }]);
    await expect(query(reader, 'delete from openenv_steps')).rejects.toThrow(/permission denied/);
    await expect(query(reader.replace(/trajectories$/, 'openenv'), 'select')).rejects.toThrow(
      /permission denied/,
    );
    await server.stop();
  }, 100_000);

  it('of the helpdesk are those that its start script names, on loopback', async () => {
    expect((await psql(postgres.url, join(HELPDESK, 'roles.sql'))).code).toBe(0);
    const [{ host_ip, published }] = projects.helpdesk.services.postgres.ports;
    const urls = read(HELPDESK, 'start.sh').match(/postgres:\/\/\S+/g);
    expect([host_ip, ...urls.map((url) => new URL(url).port)]).toEqual(['127.0.0.1', published, published]);
    for (const url of urls)
      expect(await query(local(url), 'select rolsuper from pg_roles where rolname = user')).toEqual([
        { rolsuper: false },
      ]);
    await expect(query(local(urls[0]).replace(/seed$/, 'helpdesk'), 'select')).rejects.toThrow(
      /permission denied/,
    );
  });
});

describe('the ways in and out', () => {
  const startProxy = (EGRESS) =>
    run(process.execPath, [join(cwd, 'egress/proxy.mjs')], { env: { EGRESS, HOST: '127.0.0.1', PORT: '0' } });

  it('the proxy connects to a listed host and port, and to no other', async () => {
    const [listed, other] = [await mockModel(says('hello')), await mockModel(says('secret'))];
    const { child, output } = startProxy(` api.example.com:443, ${new URL(listed.url).host}\r\n`);
    await once(child.stdout, 'data');
    const proxy = `http://127.0.0.1:${/\d+/.exec(output.stdout)[0]}`;
    const post = async (url, ...flags) =>
      (await run('curl', ['-sS', '--noproxy', '', '-x', proxy, '-d', '{}', ...flags, url]).exited).stdout;
    for (const flags of [[], ['--proxytunnel']]) {
      expect(await post(listed.url, ...flags)).toContain('hello');
      await post(other.url, ...flags, '-H', `Host: ${new URL(listed.url).host}`);
      await post(listed.url.replace('127.0.0.1', 'localhost'), ...flags);
    }
    expect([listed.requests.length, other.requests.length]).toEqual([2, 0]);
    await eventually(() => expect(output.stderr.match(/not in EGRESS/g)).toHaveLength(4));
  });

  it.each(['api.example.com', 'https://api.example.com:443', '*.example.com:443'])(
    'the proxy does not start with %s',
    async (entry) => {
      expect(await startProxy(entry).exited).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('HOST:PORT'),
      });
    },
  );

  it('the relay passes a socket', async () => {
    const relay = await startHaproxy('relay.cfg', { UPSTREAM: await serve('echo') });
    expect((await (await relay.socket()).reset({})).done).toBe(false);
  });
});

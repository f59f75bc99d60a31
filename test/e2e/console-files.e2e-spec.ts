import { INFRA, serve } from '../support/server.js';

it('serves the page and its files to anyone, under a strict policy', async () => {
  const server = await serve('echo');
  const get = (path, headers = {}) => server.get(path, { token: null, headers });
  const page = await get('/web');
  expect(page.headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(page.headers['content-security-policy']).not.toMatch(/unsafe|\*|https?:/);

  const files = [...page.text.matchAll(/(?:src|href)="(.*?)"/g)].map(([, path]) => path);
  expect(files).toHaveLength(3);
  for (const file of files) {
    const { status, headers } = await get(`/${file}`);
    expect([file, status]).toEqual([file, 200]);
    expect((await get(`/${file}`, { 'if-none-match': headers.etag })).status).toBe(304);
  }
  expect((await get('/web/assets/licenses.txt')).text).toMatch(/^react \S+ \(MIT\)\n\nMIT License/m);
  expect((await get('/web/assets/..%2Fassets.js')).status).toBe(404);

  expect(server.output.stdout).toContain(`console    ${server.url}/web\n`);
  expect(server.output.stdout).not.toContain(INFRA);
});

it('prints no link in production', async () => {
  const server = await serve('echo', { OPENENV_MODE: 'production' });
  expect(server.output.stdout).not.toContain('/web');
});

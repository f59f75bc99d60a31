import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { StartupError } from '../protocol/errors.js';
import { report, type JsonFlag } from './output.js';

const PACKAGE = join(import.meta.dirname, '../..');

const FOR_VALIDATION = `# For \`openenv validate\` alone, which sends no token and gives the image a read-only root. Never deploy this one.
ENV OPENENV_INFRA_AUTH=none OPENENV_STORE=off
`;

/** The name of each template's environment. */
const NAMES: Record<string, string> = { tools: 'shopping-list', qa: 'questions', app: 'app' };

interface Manifest {
  version: string;
  files: string[];
  dependencies: Record<string, string>;
  overrides: Record<string, string>;
}

export default async function init(
  dir: string,
  flags: JsonFlag & { template: string; openapi?: string },
): Promise<void> {
  const target = resolve(dir);
  if (existsSync(target) && (await readdir(target)).some((name) => name !== '.git'))
    throw new StartupError(`${target} is not empty. Name a new or empty folder.`);
  const template = flags.openapi === undefined ? flags.template : 'app';
  const application =
    flags.openapi === undefined
      ? undefined
      : await (await import('./init-app/init-app.js')).readApplication(flags.openapi);
  const own = JSON.parse(await readFile(join(PACKAGE, 'package.json'), 'utf8')) as Manifest;
  await mkdir(join(target, 'vendor'), { recursive: true });
  await pack(own, join(target, 'vendor'));
  for (const part of ['project', template])
    await cp(join(PACKAGE, 'templates', part), target, { recursive: true });
  await application?.writeTo(target);
  // npm leaves a .gitignore out of a package.
  await rename(join(target, 'gitignore'), join(target, '.gitignore'));

  const specification = await readFile(join(target, 'openenv.yaml'), 'utf8');
  await writeFile(join(target, 'openenv.yaml'), specification.replace('NAME', NAMES[template] ?? ''));

  const dockerfile = await readFile(join(target, 'Dockerfile'), 'utf8');
  await writeFile(join(target, 'validation/Dockerfile'), dockerfile + FOR_VALIDATION);
  const manifest = {
    name:
      basename(target)
        .toLowerCase()
        .replace(/[^a-z\d-]+/g, '-')
        .replace(/^-|-$/g, '') || 'environment',
    private: true,
    type: 'module',
    scripts: {
      start: 'openenv-nest serve environment.ts',
      check: 'openenv-nest check environment.ts',
      test: 'node --import openenv-nest/register --test environment.test.ts',
    },
    dependencies: {
      'openenv-nest': `file:vendor/openenv-nest-${own.version}.tgz`,
      zod: own.dependencies.zod,
    },
    devDependencies: { '@types/node': '>=20' },
    // Nest pins versions of these that ask for Node 22.
    overrides: {
      'file-type': own.overrides['file-type'],
      'light-my-request': own.overrides['light-my-request'],
    },
  };
  await writeFile(join(target, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  const { summary } = application ?? {};
  report(flags, { directory: target, files: await readdir(target), ...summary }, [
    ...(summary
      ? [
          `${summary.tools} of ${summary.routes} routes are on as tools, which take about ${summary.tokens.toLocaleString('en')} tokens of a prompt.`,
          'environment.ts lists any others, each with the reason that it is off.',
        ]
      : []),
    `Made ${target}. In that folder, ${application ? 'fill in app in environment.ts, and then ' : ''}run:`,
    '  npm install',
    '  npm test',
    '  npm run check',
    '  npm start -- --watch',
  ]);
}

/** The name is not on npm, so a project carries the copy that made it. */
async function pack(own: Manifest, destination: string): Promise<void> {
  const staging = await mkdtemp(join(tmpdir(), 'openenv-pack-'));
  try {
    for (const name of [...own.files, 'LICENSE'])
      await cp(join(PACKAGE, name), join(staging, name), { recursive: true });
    // An installed copy has no sources for `prepare` to build.
    const built = { ...own, scripts: undefined, devDependencies: undefined };
    await writeFile(join(staging, 'package.json'), JSON.stringify(built, null, 2));
    await promisify(execFile)('npm', ['pack', '--silent', '--pack-destination', destination], {
      cwd: staging,
    });
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

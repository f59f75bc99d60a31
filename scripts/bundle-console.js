// Bundles the console's front end, and gathers the licences of the libraries that end up in it.
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const SOURCE = 'src/console/web';
const OUTPUT = 'dist/console/assets';

export async function bundleConsole() {
  const { metafile } = await build({
    entryPoints: { console: `${SOURCE}/main.tsx` },
    outdir: OUTPUT,
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome123', 'firefox128', 'safari18'],
    metafile: true,

    banner: { js: '/*! The licences of the bundled libraries are in licenses.txt, beside this file. */' },
  });
  const bundled = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
  const packages = new Set(bundled.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  writeFileSync(
    `${OUTPUT}/licenses.txt`,
    [...packages]
      .sort()
      .map(notice)
      .join(`\n${'-'.repeat(80)}\n\n`),
  );
  copyFileSync(`${SOURCE}/icon.svg`, `${OUTPUT}/icon.svg`);
}

function notice(folder) {
  const read = (file) => readFileSync(join(folder, file), 'utf8');
  const { name, version, license, author, homepage } = JSON.parse(read('package.json'));
  const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
  // Some packages name their licence and ship no text of it.
  const credit = [author?.name ?? author, homepage].filter(Boolean).join('\n');
  return `${name} ${version} (${license})\n\n${texts.map(read).join('\n') || credit}\n`;
}

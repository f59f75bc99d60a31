// Bundles what runs inside an application's process. As one CommonJS file it loads quickly, and by `--require`.
import { build } from 'esbuild';

export async function bundlePreload() {
  await build({
    entryPoints: ['src/features/app/preload/preload.ts'],
    outfile: 'dist/features/app/preload.cjs',
    bundle: true,
    platform: 'node',
    target: 'node18',
  });
}

// What the application's processes load of ours.
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';

/** The same file from src/ and from dist/. */
export const PRELOAD = fileURLToPath(new URL('../../../../dist/features/app/preload.cjs', import.meta.url));
/** Only a parent loads it, for its system calls. */
export const KOFFI = createRequire(import.meta.url).resolve('koffi');

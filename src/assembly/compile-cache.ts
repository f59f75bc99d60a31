import module from 'node:module';
import { fileURLToPath } from 'node:url';

// Node's default is the shared temporary folder, where another user could leave code for this one to run.
const FOLDER = fileURLToPath(new URL('../../node_modules/.cache/openenv-nest', import.meta.url));

/**
 * Keeps the compiled code of the modules that are loaded from now on, for the next start. It does nothing before
 * Node 22.8, or where the folder can't be written.
 */
export function enableCompileCache(): void {
  (module as { enableCompileCache?: (folder: string) => unknown }).enableCompileCache?.(FOLDER);
}

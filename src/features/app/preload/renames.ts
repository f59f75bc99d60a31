import fs, { cpSync, rmSync, type PathLike } from 'node:fs';
import { wrap } from './real.js';

/**
 * An overlay can't rename one of the real folders, or a real file of another user's. And `/tmp` is a file system apart.
 * On the application's own disk such a rename works, so here it becomes a copy, as with `mv`.
 */
export function mendRenames(): void {
  const move = (error: unknown, [from, to]: unknown[]) => {
    if (!/^(EXDEV|EOVERFLOW)$/.test((error as NodeJS.ErrnoException).code ?? '')) throw error;
    cpSync(from as string, to as string, {
      recursive: true,
      preserveTimestamps: true,
      verbatimSymlinks: true,
    });
    rmSync(from as PathLike, { recursive: true });
  };
  wrap(fs, 'renameSync', (rename, args) => {
    try {
      rename(...args);
    } catch (error) {
      move(error, args);
    }
  });
  wrap(fs.promises, 'rename', (rename, args) =>
    (rename(...args) as Promise<void>).catch((error: unknown) => move(error, args)),
  );
  wrap(fs, 'rename', (rename, [from, to, callback]) => {
    if (typeof callback !== 'function') return rename(from, to, callback);
    const done = callback as (error: unknown) => void;
    return rename(from, to, (error: unknown) => {
      try {
        if (error) move(error, [from, to]);
      } catch (failure) {
        return done(failure);
      }
      done(null);
    });
  });
}

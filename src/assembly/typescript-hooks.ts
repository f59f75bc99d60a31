/** Node module hooks that load an author's TypeScript with no build step and no tsconfig. */
import { readFile } from 'node:fs/promises';
import type { LoadHook, ResolveHook } from 'node:module';
import { fileURLToPath } from 'node:url';
import { transform } from '@swc/core';

const ENDINGS = ['.ts', '/index.ts', '.js', '/index.js'];

const isTypeScript = (url = '') => /^file:[^?#]*\.m?ts([?#]|$)/.test(url);

export const resolve: ResolveHook = async (specifier, context, next) => {
  const { parentURL } = context;
  const fromServer = { ...context, parentURL: import.meta.url };
  // Always the copy that is running, whose ToolError the server recognises.
  if (/^openenv-nest(\/|$)/.test(specifier)) return next(specifier, fromServer);
  try {
    return await next(specifier, context);
  } catch (error) {
    const stem = specifier.replace(/\.(m?)js$/, '.$1ts');
    // A lone file has no node_modules, so it borrows the server's zod, Nest and class-validator.
    const others = specifier.startsWith('.')
      ? (isTypeScript(parentURL) ? [stem, ...ENDINGS.map((ending) => specifier + ending)] : []).map(
          (path) => () => next(path, { ...context, parentURL }),
        )
      : [() => next(specifier, fromServer)];
    for (const attempt of others) {
      const found = await Promise.resolve(attempt()).catch(() => undefined);
      if (found) return found;
    }
    throw error;
  }
};

export const load: LoadHook = async (url, context, next) => {
  if (!isTypeScript(url)) return next(url, context);
  const filename = fileURLToPath(url);
  const { code } = await transform(await readFile(filename, 'utf8'), {
    filename,
    swcrc: false,
    sourceMaps: 'inline',
    jsc: {
      target: 'es2022',
      parser: { syntax: 'typescript', decorators: true },
      transform: { legacyDecorator: true, decoratorMetadata: true, useDefineForClassFields: false },
      experimental: { keepImportAttributes: true },
    },
  });
  return { format: 'module', source: loosenTypeImports(code), shortCircuit: true };
};

/**
 * Decorator metadata keeps the import of every type in a decorated signature, and importing an interface
 * by name fails to link. So such names are read from the module's namespace, where they may be missing.
 */
function loosenTypeImports(code: string): string {
  const maybeTypes = new Set([...code.matchAll(/typeof ([\w$]+) === "undefined"/g)].map(([, name]) => name));
  let count = 0;
  return code.replace(
    /^import ([\w$]+, )?\{ (.+) \} from (.+);$/gm,
    (line, defaultName: string | undefined, list: string, from: string) => {
      const names = list.split(', ');
      const loose = names.filter((name) => maybeTypes.has(name.split(' as ').at(-1)));
      if (loose.length === 0) return line;
      const namespace = `_openenv_import_${count++}`;
      const strict = names.filter((name) => !loose.includes(name)).join(', ');
      const bindings = loose.map((name) => name.replace(' as ', ': ')).join(', ');
      // One line, so that the source map stays right.
      return `import ${defaultName ?? ''}{ ${strict} } from ${from}; import * as ${namespace} from ${from}; const { ${bindings} } = ${namespace};`;
    },
  );
}

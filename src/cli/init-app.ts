import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { readTextFile } from '../authoring/data-file.js';
import { RESERVED_NAMES } from '../authoring/decorators.js';
import { OpenApiDocument, type Operation } from '../features/app/routes/openapi.js';
import { RouteArguments } from '../features/app/routes/route-arguments.js';
import { textOf } from '../features/app/routes/routes.js';
import { messageOf, StartupError } from '../protocol/errors.js';
import { objectOf } from '../protocol/wire.js';

const SECRET = /token|secret|passw(or)?d|api[-_]?key|credential/i;
/** A page's token is no credential. */
const HARMLESS = /page|cursor|next|continuation/i;

/** Reads an application's document, so that a fault in it shows before any file is written. */
export async function readApplication(file: string): Promise<{ writeTo(target: string): Promise<void> }> {
  const text = await readTextFile(file);
  const document = new OpenApiDocument(text, file);
  if (document.operations.length === 0) throw new StartupError(`${file} has no routes.`);
  const taken = new Set([...RESERVED_NAMES, '__proto__']);
  const lines = document.operations.map((operation) => {
    const stem = nameOf(operation);
    let name = stem;
    for (let count = 2; taken.has(name); count++) name = `${stem}_${count}`;
    taken.add(name);
    const cause = whyOff(document, operation);
    const line = `${name}: ${literal(textOf(operation))},`;
    return cause === undefined ? line : `// ${line}${cause && ` (${cause.replace(/\s+/g, ' ')})`}`;
  });
  const copy = /^\s*\{/.test(text) ? 'openapi.json' : 'openapi.yaml';
  return {
    async writeTo(target) {
      const path = join(target, 'environment.ts');
      const source = await readFile(path, 'utf8');
      await writeFile(join(target, copy), text);
      await writeFile(
        path,
        source.replace('openapi.json', copy).replace('// ROUTES', () => lines.join('\n      ')),
      );
    },
  };
}

/** The document's text stays text, also inside a comment. */
function literal(text: string): string {
  return `'${text.replace(/[\\']/g, '\\$&').replace(/[^ -~]/g, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, '0')}`)}'`;
}

function nameOf({ fields: { operationId }, method, documented }: Operation): string {
  const words = (text: string) =>
    text
      .replace(/Controller(?=_)|_v\d+$/g, '')
      .replace(/([a-z\d])([A-Z])/g, '$1_$2')
      .toLowerCase()
      .match(/[a-z\d]+/g) ?? [];
  const own = typeof operationId === 'string' ? words(operationId) : [];
  return (/^[a-z]/.test(own[0] ?? '') ? own : words(`${method} ${documented}`)).join('_').slice(0, 60);
}

/** Undefined for a route that is safe to turn on, and otherwise the cause, which is empty for a write. */
function whyOff(document: OpenApiDocument, operation: Operation): string | undefined {
  try {
    void new RouteArguments(document, operation).schema;
    if (operation.method !== 'GET') return '';
    const { responses } = operation.fields;
    const successes = Object.entries(objectOf(responses)).filter(([status]) => !/^[345]/.test(status));
    // A document often says nothing of a reply, and then only the path tells.
    const secret = [
      ...namesIn(document, successes),
      ...operation.documented.replace(/\{.*?\}/g, '').split('/'),
    ].find((name) => SECRET.test(name) && !HARMLESS.test(name));
    return secret && `its reply may hold a credential: ${secret}`;
  } catch (error) {
    return messageOf(error);
  }
}

/** Every field name in the schemas and examples of `root`, through all its references. */
function namesIn(document: OpenApiDocument, root: unknown): Set<string> {
  const [names, references] = [new Set<string>(), new Set<string>()];
  const parts = new Set([root]);
  for (const part of parts) {
    if (typeof part !== 'object' || part === null) continue;
    const { $ref } = part as { $ref?: unknown };
    if (typeof $ref === 'string' && !references.has($ref)) parts.add(document.resolved({ $ref }));
    if (typeof $ref === 'string') references.add($ref);
    for (const [name, value] of Object.entries(part)) {
      names.add(name === 'format' && value === 'password' ? (value as string) : name);
      parts.add(value);
    }
  }
  return names;
}

import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { RESERVED_NAMES } from '../../authoring/decorators.js';
import { OpenApiDocument, readDocumentFile, type Operation } from '../../features/app/routes/openapi.js';
import { RouteArguments } from '../../features/app/routes/route-arguments.js';
import { PARAMETER, textOf } from '../../features/app/routes/routes.js';
import { messageOf, StartupError } from '../../protocol/errors.js';
import { objectOf } from '../../protocol/wire.js';
import { credentialInRoute } from './credential-routes.js';
import { ReplySearch } from './reply-search.js';
import { leftOut, type Candidate } from './selection.js';
import { wordsOf } from '../../features/app/routes/words.js';

/** The usual estimate for English and JSON. */
const BYTES_A_TOKEN = 4;

interface Entry extends Candidate {
  name: string;
  /** Why the route is off. */
  cause?: string;
}

interface Application {
  /** How many routes there are, how many of them are on as tools, and the size of those. */
  summary: { routes: number; tools: number; tokens: number };
  writeTo(target: string): Promise<void>;
}

/** Reads an application's document, so that a fault in it shows before any file is written. */
export async function readApplication(file: string): Promise<Application> {
  const text = await readDocumentFile(file);
  const document = new OpenApiDocument(text, file);
  if (document.operations.length === 0) throw new StartupError(`${file} has no routes.`);
  const entries = entriesOf(document);
  const on = entries.filter(({ cause }) => cause === undefined);
  const off = entries.filter(({ cause }) => cause !== undefined);
  const lines = [...on, ...off].map(lineOf).join('\n      ');
  const tokens = on.reduce((sum, entry) => sum + entry.tokens, 0);
  const copy = /^\s*\{/.test(text) ? 'openapi.json' : 'openapi.yaml';
  return {
    summary: { routes: entries.length, tools: on.length, tokens },
    async writeTo(target) {
      const path = join(target, 'environment.ts');
      const source = await readFile(path, 'utf8');
      await writeFile(join(target, copy), text);
      await writeFile(
        path,
        source.replace('openapi.json', copy).replace('// ROUTES', () => lines),
      );
    },
  };
}

function entriesOf(document: OpenApiDocument): Entry[] {
  const replies = new ReplySearch(document);
  const taken = new Set([...RESERVED_NAMES, '__proto__']);
  const entries = document.operations.map((operation): Entry => {
    const stem = nameOf(operation);
    let name = stem;
    for (let count = 2; taken.has(name); count++) name = `${stem}_${count}`;
    taken.add(name);
    try {
      const { schema } = new RouteArguments(document, operation);
      const cause = whyOff(operation, replies);
      return { operation, name, cause, tokens: cause ? 0 : tokensOf(name, operation, schema) };
    } catch (error) {
      return { operation, name, cause: messageOf(error), tokens: 0 };
    }
  });
  const causes = leftOut(entries.filter(({ cause }) => cause === undefined));
  return entries.map((entry) => ({ ...entry, cause: entry.cause ?? causes.get(entry.operation) }));
}

/** Undefined for a route that is safe to turn on. */
function whyOff(operation: Operation, replies: ReplySearch): string | undefined {
  if (/\s/.test(operation.path.replace(PARAMETER, ''))) return "a tool's path can't have a space";
  if (operation.method !== 'GET') return 'not a GET';
  const credential = replies.causeFor(operation) ?? credentialInRoute(operation);
  return credential ?? (onlyRedirects(operation) ? 'it redirects, which a tool does not follow' : undefined);
}

function onlyRedirects({ fields }: Operation): boolean {
  const statuses = Object.keys(objectOf(fields.responses));
  const has = (pattern: RegExp) => statuses.some((status) => pattern.test(status));
  return has(/^30[12378]/) && !has(/^(2|default)/);
}

function tokensOf(name: string, operation: Operation, inputSchema: object): number {
  const { summary = textOf(operation), description } = operation.fields;
  const tool = JSON.stringify({ name, summary, description, inputSchema });
  return Math.ceil(Buffer.byteLength(tool) / BYTES_A_TOKEN);
}

function lineOf({ name, operation, cause }: Entry): string {
  const line = `${name}: ${literal(textOf(operation))},`;
  return cause === undefined ? line : `// ${line} (${cause.replace(/\s+/g, ' ')})`;
}

/** The document's text stays text, also inside a comment. */
function literal(text: string): string {
  return `'${text.replace(/[\\']/g, '\\$&').replace(/[^ -~]/g, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, '0')}`)}'`;
}

function nameOf({ fields: { operationId }, method, documented }: Operation): string {
  const words = (text: string) => wordsOf(text.replace(/Controller(?=_)|_v\d+$/g, ''));
  const own = typeof operationId === 'string' ? words(operationId) : [];
  return (/^[a-z]/.test(own[0] ?? '') ? own : words(`${method} ${documented}`)).join('_').slice(0, 60);
}

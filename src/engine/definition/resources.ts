import { membersOf, type EnvironmentClass, type Member } from '../../authoring/decorators.js';
import { andThen, type Awaitable } from '../../authoring/hooks.js';
import { withoutExcluded } from '../../authoring/schemas/exclude.js';
import { messageOf, OpenEnvError, quote, StartupError } from '../../protocol/errors.js';
import { valueToJson } from '../../protocol/json.js';
import type { Fields, Mode, ResourceContents } from '../../protocol/wire.js';
import { callableMethod, selectByMode, type Callable, type Invoke } from './members.js';
import { normalUri, UriTemplate } from './uri-template.js';

const MAX_URI_LENGTH = 2048;

type Entry = Member<'resource'> & { template?: UriTemplate; callable: Callable };

/** The `@Resource` methods of one mode. */
export class Resources {
  private readonly entries: Entry[];

  constructor(target: EnvironmentClass, mode: Mode) {
    const members = selectByMode(
      'Resource',
      membersOf(target.prototype as object, 'resource'),
      mode,
      ({ uri }) => uri,
    );
    this.entries = [...members.values()].map((member) => {
      try {
        if (!/^[a-z][a-z\d+.-]*:/i.test(member.uri)) throw new Error('it has no scheme, as in docs://guide');
        const template = member.uri.includes('{') ? new UriTemplate(member.uri) : undefined;
        return { ...member, template, callable: callableMethod(target, member.method, 'variables') };
      } catch (error) {
        throw new StartupError(`Resource ${quote(member.name)} has a bad uri: ${messageOf(error)}.`);
      }
    });
  }

  list(): Fields[] {
    return this.entries
      .filter(({ template }) => !template)
      .map(({ uri, name, description, mimeType }) => ({ uri, name, description, mimeType }));
  }

  listTemplates(): Fields[] {
    return this.entries
      .filter(({ template }) => template)
      .map(({ uri, name, description, mimeType }) => ({ uriTemplate: uri, name, description, mimeType }));
  }

  read(uri: string, invoke: Invoke): Awaitable<ResourceContents> {
    const [{ callable, mimeType }, variables] = this.find(uri);
    return andThen(invoke(callable, variables), (value): ResourceContents => {
      if (value === undefined) throw notFound(uri);
      if (typeof value === 'string') return { uri, mimeType: mimeType ?? 'text/plain', text: value };
      if (!(value instanceof Uint8Array))
        return { uri, mimeType: mimeType ?? 'application/json', text: valueToJson(withoutExcluded(value)) };
      return {
        uri,
        mimeType: mimeType ?? 'application/octet-stream',
        blob: Buffer.from(value).toString('base64'),
      };
    });
  }

  private find(uri: string): [Entry, Fields] {
    const normal = uri.length <= MAX_URI_LENGTH ? normalUri(uri) : undefined;
    const exact = this.entries.find(
      (entry) => !entry.template && (entry.uri === uri || normalUri(entry.uri) === normal),
    );
    if (exact) return [exact, {}];
    for (const entry of this.entries) {
      try {
        const variables = normal && entry.template?.match(normal);
        if (variables) return [entry, variables];
      } catch {
        throw new OpenEnvError('bad_request', `The URI ${quote(uri)} has a malformed % escape.`);
      }
    }
    throw notFound(uri);
  }
}

function notFound(uri: string): OpenEnvError {
  return new OpenEnvError('not_found', `Unknown resource ${quote(uri)}.`);
}

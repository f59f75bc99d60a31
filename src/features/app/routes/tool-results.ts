import { hash } from 'node:crypto';
import { ToolContent } from '../../../authoring/tool-content.js';
import { ToolError } from '../../../authoring/tool-error.js';
import { caveats } from '../../../protocol/errors.js';
import { valueToJson } from '../../../protocol/json.js';
import { isFields, objectOf } from '../../../protocol/wire.js';
import type { ToolEntry } from '../options.js';
import type { HttpReply, HttpRequest } from './http-exchange.js';
import { essenceOf } from './media-types.js';
import type { OpenApiDocument, Operation } from './openapi.js';
import { IS_DONE, typeOf, valueOf, whyNoBody } from './replies.js';
import { MAX_REPLY_BYTES } from './requests.js';
import { isCredential } from './security.js';

/** The headers that are for browsers, caches and the connection, and tell an agent nothing. */
const PLUMBING =
  /^(access-control-.*|content-(type|length|encoding)|transfer-encoding|connection|date|server|vary|cache-control|strict-transport-security)$/;
const IMAGES = /^image\/(png|jpeg|gif|webp)$/;
/** What the blocks take around their base64. */
const BLOCK_OVERHEAD = 600;

/** Makes a tool's result of a 2xx reply, which is never a failed call. */
export class ToolResults {
  constructor(
    private readonly entry: ToolEntry,
    private readonly maxBytes: number,
    private readonly document?: OpenApiDocument,
    private readonly operation?: Operation,
  ) {}

  /** A reply may be past the limit of a result, if the entry trims it. */
  widened(request: HttpRequest): HttpRequest {
    return this.entry.result ? { ...request, maxReplyBytes: MAX_REPLY_BYTES } : request;
  }

  of(reply: HttpReply, request: HttpRequest): unknown {
    if (reply.body === undefined) return this.notice(reply, request);
    return this.ofValue(valueOf(reply, request), reply, request);
  }

  async ofValue(body: unknown, reply: HttpReply, request: HttpRequest): Promise<unknown> {
    const { result, output } = this.entry;
    const value = result ? await trimmed(() => result(body, reply.headers), request) : body;
    const headers = result || output ? undefined : this.headersOf(reply);
    if (Buffer.isBuffer(value)) return this.contentOf(value, essenceOf(typeOf(reply)), headers);
    const shown = !headers
      ? value
      : { ...(isFields(value) ? value : value !== null && { body: value }), _headers: headers };
    // As JSON, a text takes up to six times its bytes.
    const mayBeTooLarge = result || (reply.body?.length ?? 0) * 6 > this.maxBytes;
    const isTooLarge =
      mayBeTooLarge &&
      !(shown instanceof ToolContent) &&
      Buffer.byteLength(valueToJson(shown ?? null)) > this.maxBytes;
    return isTooLarge ? this.notice(reply, { ...request, maxReplyBytes: this.maxBytes }) : shown;
  }

  private notice(reply: HttpReply, request: HttpRequest): string {
    const text = `The application answered ${reply.status}. ${whyNoBody(reply, request)}`;
    // No text fits the schema that the tool has promised.
    if (this.entry.output) throw new ToolError(text);
    return text;
  }

  private contentOf(bytes: Buffer, type: string, headers?: Record<string, string>): ToolContent {
    const mimeType = type || 'application/octet-stream';
    const data = bytes.toString('base64');
    const summary = { type: mimeType, bytes: bytes.length, ...(headers && { _headers: headers }) };
    const text = { type: 'text', text: valueToJson(summary) } as const;
    if (data.length + text.text.length + BLOCK_OVERHEAD > this.maxBytes)
      return new ToolContent([text], summary);
    const kind = IMAGES.test(mimeType) ? 'image' : mimeType.startsWith('audio/') ? 'audio' : undefined;
    if (kind) return new ToolContent([{ type: kind, data, mimeType }, ...(headers ? [text] : [])]);
    const uri = `urn:sha256:${hash('sha256', bytes)}`;
    return new ToolContent([text, { type: 'resource', resource: { uri, mimeType, blob: data } }], summary);
  }

  /** Those that the document declares for this status, and that are there. */
  private headersOf({ status, headers }: HttpReply): Record<string, string> | undefined {
    const responses = objectOf(this.operation?.fields.responses);
    const response = this.document?.resolved(
      responses[status] ?? responses['2XX'] ?? responses.default,
      'skip',
    );
    const shown = Object.keys(objectOf(response?.headers))
      .filter((name) => !isCredential(name, this.document))
      .map((name) => name.toLowerCase())
      .filter((name) => Object.hasOwn(headers, name) && !PLUMBING.test(name));
    return shown.length > 0
      ? Object.fromEntries(shown.map((name) => [name, headers[name] as string]))
      : undefined;
  }
}

async function trimmed(trim: () => unknown, { isWrite }: HttpRequest): Promise<unknown> {
  try {
    return await trim();
  } catch (error) {
    if (isWrite && error instanceof Error) caveats.set(error, IS_DONE);
    throw error;
  }
}

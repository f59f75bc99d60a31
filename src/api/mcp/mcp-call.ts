import { isFields } from '../../protocol/wire.js';
import type { HttpCall } from '../http/http-call.js';

/** The first revision of MCP with no handshake. */
export const FIRST_REVISION = '2026-07-28';

export interface McpCall {
  http: HttpCall;
  /** The parsed body. */
  message?: unknown;
}

export function acceptsStream(http: HttpCall): boolean {
  return http.headers.accept?.includes('text/event-stream') ?? false;
}

export function isStateless({ http, message }: McpCall): boolean {
  const version = http.headers['mcp-protocol-version'];
  if (typeof version === 'string' && /^\d{4}-\d\d-\d\d$/.test(version) && version >= FIRST_REVISION)
    return true;
  const meta = isFields(message) && isFields(message.params) ? message.params._meta : undefined;
  return isFields(meta) && 'io.modelcontextprotocol/protocolVersion' in meta;
}

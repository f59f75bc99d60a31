// A well-formed `tools/call` is answered here, since an SDK's server and transport cost ten times the call itself.
import { LoggingLevelSchema } from '@modelcontextprotocol/sdk/types.js';
import type { LogLevel } from '../../authoring/hooks.js';
import { Cancellation } from '../../engine/calls/cancellation.js';
import { toJson } from '../../protocol/json.js';
import { isFields, type Fields } from '../../protocol/wire.js';
import { STREAM_HEADERS, type HttpCall } from '../http/http-call.js';
import type { Exchange } from './exchange.js';
import { acceptsStream } from './mcp-call.js';
import { NotificationBudget } from './notification-budget.js';

const LEVELS: readonly unknown[] = LoggingLevelSchema.options;
export interface ToolCall {
  id: string | number;
  params: { name: string; _meta?: Fields };
}

export const isLevel = (value: unknown): value is LogLevel => LEVELS.includes(value);
export const isLogged = (level: LogLevel, least?: LogLevel) =>
  least !== undefined && LEVELS.indexOf(level) >= LEVELS.indexOf(least);

const isId = (value: unknown) => typeof value === 'string' || Number.isSafeInteger(value);

/** Whatever else a call has, or lacks, is for an SDK to serve or refuse. */
export function isPlainToolCall(message: unknown): message is ToolCall {
  if (!isFields(message) || message.method !== 'tools/call' || message.jsonrpc !== '2.0') return false;
  const { id, params } = message;
  if (!isId(id) || !isFields(params) || Object.keys(message).length > 4) return false;
  for (const key in params) if (key !== 'name' && key !== 'arguments' && key !== '_meta') return false;
  const { name, arguments: args = {}, _meta: meta = {} } = params;
  return (
    typeof name === 'string' &&
    isFields(args) &&
    isFields(meta) &&
    (meta.progressToken === undefined || isId(meta.progressToken))
  );
}

/** One call's reply: JSON, unless a notification or a keep-alive has to go before it. */
export class DirectExchange implements Exchange {
  readonly signal = new Cancellation();
  readonly budget: NotificationBudget;
  readonly progressToken?: string | number;
  private keepAlive?: NodeJS.Timeout;
  /** Those begun in this turn of the event loop. Most have ended by the next, and so never need a timer. */
  private static readonly fresh: DirectExchange[] = [];

  constructor(
    private readonly http: HttpCall,
    readonly call: ToolCall,
    private readonly keepAliveS: number,
    private readonly client: { logLevel?: LogLevel },
  ) {
    this.budget = new NotificationBudget(http.response);
    this.progressToken = call.params._meta?.progressToken as string | number | undefined;
    if (keepAliveS > 0 && acceptsStream(http) && DirectExchange.fresh.push(this) === 1)
      setImmediate(() => DirectExchange.fresh.splice(0).forEach((each) => each.keepOpen()));
  }

  notify(notification: { method: string; params: Fields }): void {
    if (acceptsStream(this.http)) this.write(eventOf(toJson({ jsonrpc: '2.0', ...notification })));
  }

  log(level: LogLevel, data: unknown): void {
    if (isLogged(level, this.client.logLevel))
      this.notify({ method: 'notifications/message', params: { level, data } });
  }

  end(reply: string): void {
    const { http } = this;
    clearInterval(this.keepAlive);
    if (!http.response.headersSent && !wantsOnlyStream(http)) return http.send(200, reply);
    this.write(eventOf(reply));
    http.response.end();
  }

  private keepOpen(): void {
    if (this.http.response.writableEnded) return;
    this.keepAlive = setInterval(() => this.write(': keepalive\n\n'), this.keepAliveS * 1000);
  }

  private write(text: string): void {
    const { response } = this.http;
    // A tool may report after it has returned.
    if (response.writableEnded || response.destroyed) return;
    if (!response.headersSent) response.writeHead(200, STREAM_HEADERS);
    response.write(text);
  }
}

const eventOf = (message: string) => `event: message\ndata: ${message}\n\n`;

function wantsOnlyStream(http: HttpCall): boolean {
  const { accept = '' } = http.headers;
  return !accept.includes('application/json') && !accept.includes('/*') && acceptsStream(http);
}

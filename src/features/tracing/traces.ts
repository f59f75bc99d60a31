import {
  context,
  propagation,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  type Context,
} from '@opentelemetry/api';
import { PACKAGE_VERSION } from '../../protocol/version.js';
import { isFields, type Fields } from '../../protocol/wire.js';

/** Where an SDK registers itself. It may do so at any time. */
const API = Symbol.for('opentelemetry.js.api.1');
const KEYS = ['traceparent', 'tracestate', 'baggage'];

export interface TraceSource {
  headers?: Fields;
  /** MCP's `params._meta`, which wins over the headers. */
  meta?: unknown;
  /** JSON-RPC's. */
  id?: unknown;
}

export function isTracing(): boolean {
  return (globalThis as { [API]?: { trace?: unknown } })[API]?.trace !== undefined;
}

/** Runs a tool call in a span, by OpenTelemetry's conventions for MCP. It holds no argument, result or message. */
export async function inSpan<T>(
  /** `tool` is unset for an unknown one, whose name is the caller's own text. */
  { tool, isInner, source = {} }: { tool?: string; isInner: boolean; source?: TraceSource },
  run: () => Promise<T>,
  errorOf: (outcome: PromiseSettledResult<T>) => string | undefined,
): Promise<T> {
  const remote = isInner ? undefined : [source.meta, source.headers].map(contextOf).find(Boolean);
  const ambient = trace.getSpanContext(context.active());
  const version = source.headers?.['mcp-protocol-version'];
  const { id } = source;
  const options = {
    kind: isInner ? SpanKind.INTERNAL : SpanKind.SERVER,
    // Such as the span of the HTTP request, which may carry other calls too.
    links: remote && ambient ? [{ context: ambient }] : [],
    attributes: {
      'mcp.method.name': 'tools/call',
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': tool,
      ...(!isInner && {
        'jsonrpc.request.id':
          typeof id === 'string' || typeof id === 'number' ? `${id}`.slice(0, 128) : undefined,
        'mcp.protocol.version': typeof version === 'string' ? version.slice(0, 10) : undefined,
        'network.transport': 'tcp',
      }),
    },
  };
  const name = tool ? `tools/call ${tool}` : 'tools/call';
  const tracer = trace.getTracer('openenv-nest', PACKAGE_VERSION);
  return tracer.startActiveSpan(name, options, remote ?? context.active(), async (span) => {
    const running = run();
    const error = errorOf((await Promise.allSettled([running]))[0]);
    if (error) span.setAttribute('error.type', error).setStatus({ code: SpanStatusCode.ERROR });
    span.end();
    return running;
  });
}

/** The active span, in a form that can cross to a worker thread. */
export function currentTrace(): Fields | undefined {
  if (!isTracing()) return undefined;
  const carrier = {};
  propagation.inject(context.active(), carrier);
  return carrier;
}

export function withTrace<T>(carrier: Fields | undefined, run: () => T): T {
  const remote = contextOf(carrier);
  return remote ? context.with(remote, run) : run();
}

function contextOf(carrier: unknown): Context | undefined {
  if (!isFields(carrier)) return undefined;
  const isSound = (key: string) => typeof carrier[key] === 'string' && carrier[key].length <= 8192;
  const extracted = propagation.extract(
    ROOT_CONTEXT,
    Object.fromEntries(KEYS.filter(isSound).map((key) => [key, carrier[key]])),
  );
  return trace.getSpanContext(extracted) && extracted;
}

import {
  context,
  propagation,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  type Context,
} from '@opentelemetry/api';
import { Injectable } from '@nestjs/common';
import type { ObservedCall, Observer } from '../../engine/episodes/observers.js';
import type { Outcome } from '../../engine/episodes/replies.js';
import type { Request } from '../../engine/episodes/request.js';
import { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import type { ContextCarrier } from '../../engine/workers/messages.js';
import { failureKindOf } from '../../protocol/errors.js';
import { PACKAGE_VERSION } from '../../protocol/version.js';
import { isFields } from '../../protocol/wire.js';

/** Where an SDK registers itself. It may do so at any time. */
const API = Symbol.for('opentelemetry.js.api.1');
const KEYS = ['traceparent', 'tracestate', 'baggage'];

export function isTracing(): boolean {
  return (globalThis as { [API]?: { trace?: unknown } })[API]?.trace !== undefined;
}

/** Gives each tool call a span, once the application has registered an OpenTelemetry SDK. */
@Injectable()
export class Tracing implements Observer {
  constructor(private readonly served: ServedEnvironment) {
    // Outermost, so that the audit's line is written within the span.
    served.observers.all.unshift(this);
  }

  get isOn(): boolean {
    return isTracing();
  }

  watch({ name, request }: ObservedCall, run: () => Promise<Outcome>): Promise<Outcome> {
    // An unknown tool's name is the caller's own text.
    return inSpan(this.served.definition.tools.has(name) ? name : undefined, request, run);
  }
}

/** By OpenTelemetry's conventions for MCP. The span holds no argument, result or message. */
function inSpan(
  tool: string | undefined,
  { transport, trace: source = {} }: Request,
  run: () => Promise<Outcome>,
): Promise<Outcome> {
  const isInner = transport === 'code';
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
    const error = await running.then(({ failure }) => failure && 'tool_error', failureKindOf);
    if (error) span.setAttribute('error.type', error).setStatus({ code: SpanStatusCode.ERROR });
    span.end();
    return running;
  });
}

/** Takes the active span to a worker thread, as the parent of the tool's own spans. */
export const TRACE_CARRIER: ContextCarrier = {
  capture() {
    if (!isTracing()) return undefined;
    const carrier = {};
    propagation.inject(context.active(), carrier);
    return carrier;
  },
  restore(carrier, run) {
    const remote = contextOf(carrier);
    return remote ? context.with(remote, run) : run();
  },
};

function contextOf(carrier: unknown): Context | undefined {
  if (!isFields(carrier)) return undefined;
  const isSound = (key: string) => typeof carrier[key] === 'string' && carrier[key].length <= 8192;
  const extracted = propagation.extract(
    ROOT_CONTEXT,
    Object.fromEntries(KEYS.filter(isSound).map((key) => [key, carrier[key]])),
  );
  return trace.getSpanContext(extracted) && extracted;
}

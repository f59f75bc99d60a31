import { Header, Inject } from '@nestjs/common';
import { Registry } from 'prom-client';
import { Telemetry } from '../../engine/episodes/telemetry.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import type { Tools } from '../../protocol/replies.js';
import { GuardedController, Route } from '../http/route.js';
import type { Metrics } from './metrics.js';

@GuardedController()
export class MetricsController {
  constructor(
    @Inject(Telemetry) private readonly metrics: Metrics,
    private readonly pool: SessionPool,
  ) {}

  @Route('GET', '/metrics', { summary: 'Metrics for Prometheus' })
  @Header('Content-Type', Registry.PROMETHEUS_CONTENT_TYPE)
  prometheus(): Promise<string> {
    return this.metrics.render(this.pool.size, this.pool.served.settings.maxSessions);
  }

  @Route('GET', '/tools', {
    summary: 'The tools of both modes, and calls, errors and latency since the start',
  })
  tools(): Tools {
    const { toolsOfBothModes, mode } = this.pool.served.definition;
    return {
      mode,
      tools: toolsOfBothModes.map(({ name, description, mode, input }) => ({
        name,
        description,
        modes: mode ? [mode] : ['simulation', 'production'],
        input_schema: input.jsonSchema,
      })),
      usage: [...this.metrics.tools].map(([name, { calls, errors, totalMs, maxMs }]) => ({
        name,
        calls,
        errors,
        mean_ms: totalMs / calls,
        max_ms: maxMs,
      })),
    };
  }
}

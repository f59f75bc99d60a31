import { Inject, Injectable } from '@nestjs/common';
import { Telemetry } from '../../engine/episodes/telemetry.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import type { Tools } from '../../protocol/replies.js';
import { HttpCall } from '../http/http-call.js';
import { Route } from '../http/route.js';
import { PROMETHEUS_TYPE, type Metrics } from './metrics.js';

@Injectable()
export class MetricsController {
  constructor(
    @Inject(Telemetry) private readonly metrics: Metrics,
    private readonly pool: SessionPool,
  ) {}

  @Route('GET', '/metrics', { summary: 'Metrics for Prometheus', yields: true })
  async prometheus(http: HttpCall): Promise<void> {
    http.send(200, await this.metrics.collect(this.pool).metrics(), PROMETHEUS_TYPE);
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

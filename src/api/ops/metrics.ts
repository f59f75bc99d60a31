import { monitorEventLoopDelay } from 'node:perf_hooks';
import { Injectable, type OnModuleDestroy } from '@nestjs/common';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { Telemetry } from '../../engine/episodes/telemetry.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import type { FailureKind } from '../../protocol/errors.js';
import type { ToolErrorType } from '../../protocol/wire.js';
import type { ModelTelemetry } from '../http/model-telemetry.js';
import { Ending } from '../../protocol/replies.js';

export const PROMETHEUS_TYPE = { 'content-type': Registry.PROMETHEUS_CONTENT_TYPE };

const DELAY_RESOLUTION_MS = 20;
const DURATION_BUCKETS = [
  0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30,
];

interface ToolTally {
  calls: number;
  errors: number;
  totalMs: number;
  maxMs: number;
  histogram: { observe(seconds: number): void };
}

/** `rate()` takes a sum that falls for a restart, so from the first negative reward there is no `_sum`. */
class RewardHistogram extends Histogram {
  hasSum = true;

  /** What prom-client's registry calls for a histogram's series. */
  async getForPromString(): Promise<unknown> {
    const read = Reflect.get(Histogram.prototype, 'getForPromString') as Histogram['get'];
    const metric = await read.call(this);
    return {
      ...metric,
      values: metric.values.filter(({ metricName }) => this.hasSum || !metricName?.endsWith('_sum')),
    };
  }
}

/** One server's Prometheus metrics. Its registry is its own, so two servers in a process share nothing. */
@Injectable()
export class Metrics extends Telemetry implements ModelTelemetry, OnModuleDestroy {
  readonly registry = new Registry();
  readonly tools = new Map<string, ToolTally>();
  private readonly registers = [this.registry];
  private readonly delay = monitorEventLoopDelay({ resolution: DELAY_RESOLUTION_MS });

  private readonly sessions = this.gauge('sessions', 'Open sessions');
  private readonly sessionLimit = this.gauge('sessions_limit', 'OPENENV_MAX_SESSIONS');
  private readonly loopDelay = this.gauge(
    'event_loop_delay_seconds',
    'Event-loop delay since the last scrape',
    ['quantile'],
  );
  private readonly memory = this.gauge('memory_bytes', 'Memory of the process', ['kind']);
  private readonly handles = this.gauge(
    'active_resources',
    'Sockets, timers and requests that keep the process alive',
  );
  private readonly cpu = this.counter('cpu_seconds_total', 'CPU time of the process, all threads');
  private readonly ofProcess = [this.loopDelay, this.memory, this.handles, this.cpu];
  private readonly steps = this.counter('steps_total', 'Steps taken', ['tool']);
  private readonly errors = this.counter('step_errors_total', 'Steps that failed', ['tool', 'error_type']);
  private readonly episodes = this.counter('episodes_total', 'Episodes ended', ['end_reason']);
  private readonly refusals = this.counter('refusals_total', 'Requests answered with an error', ['reason']);
  private readonly modelCalls = this.counter('model_calls_total', 'Calls through the model gateway', [
    'dialect',
    'outcome',
  ]);
  private readonly modelTokens = this.counter(
    'model_tokens_total',
    "Tokens of those calls, by the endpoint's count",
    ['kind'],
  );
  private readonly durations = new Histogram({
    name: 'openenv_step_duration_seconds',
    help: 'Time to run and score a step',
    labelNames: ['tool'],
    buckets: DURATION_BUCKETS,
    registers: this.registers,
  });
  private readonly rewards = new RewardHistogram({
    name: 'openenv_episode_reward',
    help: 'Total reward of the episodes that were judged to their end',
    buckets: [-100, -10, -1, -0.5, 0, 0.25, 0.5, 0.75, 1, 10, 100],
    registers: this.registers,
  });
  private readonly gains = this.counter('episode_reward_positive_total', 'Sum of the total rewards above 0');
  private readonly losses = this.counter(
    'episode_reward_negative_total',
    'Sum of the total rewards below 0, as a positive number',
  );

  constructor() {
    super();
    this.delay.enable();
  }

  step(tool: string, durationMs: number, error?: ToolErrorType): void {
    let tally = this.tools.get(tool);
    if (!tally)
      this.tools.set(
        tool,
        (tally = { calls: 0, errors: 0, totalMs: 0, maxMs: 0, histogram: this.durations.labels(tool) }),
      );
    tally.calls++;
    tally.totalMs += durationMs;
    tally.maxMs = Math.max(tally.maxMs, durationMs);
    tally.histogram.observe(durationMs / 1000);
    if (!error) return;
    tally.errors++;
    this.errors.inc({ tool, error_type: error });
  }

  episodeEnded(reason: Ending, totalReward: number | null): void {
    this.episodes.inc({ end_reason: reason });
    if (totalReward === null || !Number.isFinite(totalReward)) return;
    this.rewards.observe(totalReward);
    this.rewards.hasSum &&= totalReward >= 0;
    (totalReward < 0 ? this.losses : this.gains).inc(Math.abs(totalReward));
  }

  refused(kind: FailureKind): void {
    this.refusals.inc({ reason: kind });
  }

  modelCall(dialect: string, outcome: string, tokens: Record<string, number>): void {
    this.modelCalls.inc({ dialect, outcome });
    for (const [kind, count] of Object.entries(tokens)) this.modelTokens.inc({ kind }, count);
  }

  /** Each series gets the label `environment`, but those of the process, which appear once. */
  static async renderAll(pools: SessionPool[]): Promise<string> {
    const byName = new Map<string, string[]>();
    for (const pool of pools) {
      const metrics = pool.served.telemetry as Metrics;
      const label = `environment="${pool.served.definition.name}"`;
      const registry = metrics.collect(pool);
      for (const { name } of registry.getMetricsAsArray()) {
        const [help = '', type = '', ...series] = (await registry.getSingleMetricAsString(name)).split('\n');
        const isOfProcess = metrics.ofProcess.some((each) => each === registry.getSingleMetric(name));
        const lines = byName.get(name) ?? [help, type, ...(isOfProcess ? series : [])];
        const labelled = series.map((line) =>
          line.replace(/\{| /, (at) => (at === '{' ? `{${label},` : `{${label}} `)),
        );
        byName.set(name, isOfProcess ? lines : [...lines, ...labelled]);
      }
    }
    return `${[...byName.values()].map((lines) => lines.join('\n')).join('\n\n')}\n`;
  }

  /** Brings the gauges up to date. */
  collect({ size, served }: SessionPool): Registry {
    this.sessions.set(size);
    this.sessionLimit.set(served.settings.maxSessions);
    for (const quantile of [0.5, 0.99, 1]) {
      // The monitor measures the time between its own ticks.
      const delayMs = this.delay.percentile(quantile * 100) / 1e6 - DELAY_RESOLUTION_MS;
      this.loopDelay.set({ quantile }, Math.max(0, delayMs) / 1000);
    }
    this.delay.reset();
    const { rss, heapUsed } = process.memoryUsage();
    this.memory.set({ kind: 'resident' }, rss);
    this.memory.set({ kind: 'heap' }, heapUsed);
    this.handles.set(process.getActiveResourcesInfo().length);
    const { user, system } = process.cpuUsage();
    this.cpu.reset();
    this.cpu.inc((user + system) / 1e6);
    this.steps.reset();
    for (const [tool, { calls }] of this.tools) this.steps.inc({ tool }, calls);
    return this.registry;
  }

  onModuleDestroy(): void {
    this.delay.disable();
  }

  private gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `openenv_${name}`, help, labelNames, registers: this.registers });
  }

  private counter(name: string, help: string, labelNames: string[] = []): Counter {
    return new Counter({ name: `openenv_${name}`, help, labelNames, registers: this.registers });
  }
}

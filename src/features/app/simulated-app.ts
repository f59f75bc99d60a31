import { setMaxListeners } from 'node:events';
import { Logger } from '@nestjs/common';
import type { ResourceContext } from '../../authoring/hooks.js';
import type { Settings } from '../../config/settings.js';
import { messageOf } from '../../protocol/errors.js';
import type { Change } from '../../protocol/replies.js';
import { EmbeddedResource } from '../../world/episode-resource.js';
import { Stock } from '../../world/stock.js';
import { frames, outside, type TableKeys, type World } from '../../world/world.js';
import type { Backend } from './routes/app-client.js';
import type { ServiceSource } from './services/service.js';
import { sourcesFor } from './services/sources.js';
import { AppEpisode } from './app-episode.js';
import type { AppProcess, Launch } from './runtime/app-process.js';
import { Deployment } from './deployment.js';
import type { HttpReply, HttpRequest } from './routes/http-exchange.js';
import type { AppPlan } from './options.js';
import { Requests } from './routes/routes.js';
import { SignIns } from './sign-ins.js';

const IDLE_MS = 300_000;
/** A short deadline for steps must leave an application the time to start. */
const MIN_START_TIMEOUT_S = 10;
const MAX_WARNINGS = 100;
const NAMES = { part: 'application', items: 'application processes', max: 'app.max' };

/** The application in simulation: a stock of running ones, of which each episode gets its own. */
export class SimulatedApp extends EmbeddedResource<AppEpisode> implements Backend {
  readonly [Symbol.toStringTag] = 'The application';
  readonly capacity: number;
  private readonly launch: Launch;
  private readonly stock: Stock<Deployment>;
  private readonly requests: Requests;
  private readonly stopping = new AbortController();
  private readonly refusedDestinations = new Set<string>();
  private sources?: ServiceSource[];
  /** Warnings wait here until the log is ready. */
  private early?: string[] = [];
  private isWarm = false;

  constructor(options: AppPlan, settings: Settings, startMs?: number) {
    super();
    this.announce();
    this.capacity = options.max;
    this.requests = new Requests(settings);
    setMaxListeners(0, this.stopping.signal);
    this.launch = {
      options,
      startMs,
      startTimeoutS: Math.max(settings.stepTimeoutS, MIN_START_TIMEOUT_S),
      stopping: this.stopping.signal,
      logRefusal: (destination) => this.logRefusal(destination),
    };
    this.stock = new Stock(
      { make: () => this.deploy(), names: NAMES },
      { max: options.max, idleMs: IDLE_MS },
    );
  }

  fetchDocument(request: HttpRequest): Promise<HttpReply> {
    return this.runOnce((process) => process.request(process.startMoment, request));
  }

  async start(): Promise<void> {
    const { early = [] } = this;
    this.early = undefined;
    for (const warning of early) this.warn(warning);
    if (this.launch.options.database && !this.sources) await this.runOnce(async () => {});
    this.sources ??= await sourcesFor(this.launch.options);
    for (const source of this.sources) await source.seal?.();
    await this.stock.warm();
    this.isWarm = true;
  }

  async stop(): Promise<void> {
    if (this.stopping.signal.aborted) return;
    this.stopping.abort();
    await this.stock.close();
    for (const source of this.sources ?? []) await source.close?.();
  }

  abandon(): Promise<void> {
    return this.stop();
  }

  async open(context: ResourceContext): Promise<AppEpisode> {
    const world = frames.getStore()?.world as World;
    const deployment = await this.stock.take(world.timeoutS * 0.8 * 1000, context.signal);
    return new AppEpisode(
      deployment,
      world,
      context,
      new SignIns(this.launch.options.signIn, this.requests, world.time),
    );
  }

  override close({ deployment, isQuiet, log }: AppEpisode): void {
    log.close();
    deployment.tenant = undefined;
    outside(() => this.stock.give(deployment, () => deployment.restore(isQuiet)));
  }

  override baseline(episode: AppEpisode): Promise<void> {
    return episode.log.baseline();
  }

  override changes(episode: AppEpisode): Promise<Change[]> {
    return episode.log.changes();
  }

  keysOf(table: string): TableKeys | undefined {
    return this.sources?.map((source) => source.keysOf?.(table)).find(Boolean);
  }

  async send(request: HttpRequest): Promise<HttpReply> {
    return this.current().send(request);
  }

  /** Runs the application on the template, where its migrations take effect for all copies. */
  private async runOnce<T>(job: (process: AppProcess) => Promise<T>): Promise<T> {
    this.sources = await sourcesFor(this.launch.options);
    const deployment = await Deployment.start(this.launch, this.sources, 'template');
    return job(deployment.process).finally(() => deployment.drop());
  }

  /** Logs a failed background start, which no reset would report. */
  private deploy(): Promise<Deployment> {
    return Deployment.start(this.launch, this.sources ?? []).catch((error: unknown) => {
      if (this.isWarm && !this.stopping.signal.aborted) this.warn(messageOf(error));
      throw error;
    });
  }

  private logRefusal(destination: string): void {
    const { refusedDestinations: known } = this;
    if (known.has(destination) || known.size >= MAX_WARNINGS) return;
    known.add(destination);
    this.warn(
      `The application was refused a connection to ${destination}, and a step that needs it counts as a tool error. Answer that host in app.outbound, or point the application at \${DATABASE_URL}, \${REDIS_URL} or \${SMTP_PORT} in app.env.`,
    );
  }

  private warn(message: string): void {
    if (this.early) this.early.push(message);
    else new Logger('app').warn(message);
  }
}

import { setMaxListeners } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import { Logger } from '@nestjs/common';
import type { ResourceContext } from '../../authoring/hooks.js';
import type { Settings } from '../../config/settings.js';
import { messageOf } from '../../protocol/errors.js';
import type { Change } from '../../protocol/replies.js';
import type { Fields } from '../../protocol/wire.js';
import { EmbeddedResource } from '../../world/episode-resource.js';
import { Pool } from '../../world/pool.js';
import { frames, outside, type TableKeys, type World } from '../../world/world.js';
import { AppEpisode } from './app-episode.js';
import { capacityFor } from './capacity.js';
import { Deployer } from './deployer.js';
import { Deployment, type Blueprint } from './deployment.js';
import type { AppPlan } from './options.js';
import type { Backend } from './routes/app-client.js';
import type { HttpReply, HttpRequest } from './routes/http-exchange.js';
import { Requests } from './routes/requests.js';
import type { Application } from './runtime/application.js';
import { enclosuresFor, launchOf, type Launch } from './runtime/launch.js';
import { sourcesFor } from './services/sources.js';
import { SignIns } from './sign-ins.js';

const IDLE_MS = 300_000;
const MAX_WARNINGS = 100;
const NAMES = { part: 'application', items: 'application processes', max: 'app.max' };

/** The application in simulation: a pool of running ones, of which each episode gets its own. */
export class SimulatedApp extends EmbeddedResource<AppEpisode> implements Backend {
  readonly [Symbol.toStringTag] = 'The application';
  /** Known once it has started, unless `max` is set. */
  capacity: number;
  readonly capacityBound = NAMES.max;
  private readonly launch: Launch;
  private readonly requests: Requests;
  private readonly stopping = new AbortController();
  private readonly refusedDestinations = new Set<string>();
  private readonly isDebugging: boolean;
  private starting?: Promise<void>;
  private blueprint?: Blueprint;
  private deployer?: Deployer;
  private unfitCause?: string;
  private pool?: Pool<Deployment>;
  /** What is logged waits here until the log is ready. */
  private early?: (() => void)[] = [];

  constructor(options: AppPlan, settings: Settings, startMs?: number) {
    super();
    this.launch = launchOf(options, settings, this.stopping.signal, startMs);
    this.announce();
    this.capacity = options.max ?? Infinity;
    this.requests = new Requests(settings);
    this.isDebugging = /^(debug|trace)$/.test(settings.logLevel);
    setMaxListeners(0, this.stopping.signal);
  }

  get whyNoClones(): string | undefined {
    const { clone, reuse } = this.launch.options;
    if (reuse) return 'app.reuse is set';
    return clone === false ? 'app.clone is false' : this.unfitCause;
  }

  fetchDocument(request: HttpRequest): Promise<HttpReply> {
    return this.runOnce((application) => application.request(request));
  }

  async start(): Promise<void> {
    const { early = [] } = this;
    this.early = undefined;
    for (const write of early) write();
    if (this.launch.options.database && !this.blueprint) await this.runOnce(async () => {});
    for (const source of (await this.prepare()).sources) await source.seal?.();
    this.starting = this.fillPool();
    await this.starting;
  }

  async stop(): Promise<void> {
    if (this.stopping.signal.aborted) return;
    this.stopping.abort(new Error('the server is shutting down'));
    await this.starting?.catch(() => undefined);
    await this.pool?.close();
    await this.deployer?.close();
    for (const source of this.blueprint?.sources ?? []) await source.close?.();
    await this.blueprint?.enclosures.close?.();
  }

  abandon(): Promise<void> {
    return this.stop();
  }

  async open(context: ResourceContext): Promise<AppEpisode> {
    const world = frames.getStore()?.world as World;
    const deployment = await (this.pool as Pool<Deployment>).take(
      world.timeoutS * 0.8 * 1000,
      context.signal,
    );
    const signIns = new SignIns(this.launch.options.signIn, this.requests, world.time);
    return new AppEpisode(deployment, world, context, signIns);
  }

  override close(episode: AppEpisode): void {
    const { deployment } = episode;
    const mayBeReused = episode.close();
    outside(() => this.pool?.give(deployment, async () => deployment.restore(await mayBeReused)));
  }

  override baseline(episode: AppEpisode): Promise<void> {
    return episode.baseline();
  }

  override changes(episode: AppEpisode): Promise<Change[]> {
    return episode.changes();
  }

  skipKeys(episode: AppEpisode): Promise<void> {
    return episode.skipKeys();
  }

  keysOf(table: string): TableKeys | undefined {
    return this.blueprint?.sources.map((source) => source.keysOf?.(table)).find(Boolean);
  }

  async send(request: HttpRequest): Promise<HttpReply> {
    return this.current().send(request);
  }

  private async prepare(): Promise<Blueprint> {
    if (this.blueprint) return this.blueprint;
    const { launch } = this;
    this.blueprint = {
      launch,
      enclosures: await enclosuresFor(launch),
      sources: [],
      keysOf: (table) => this.keysOf(table),
      logRefusal: (destination) => this.logRefusal(destination),
      logOutput: this.isDebugging ? (...output) => this.logOutput(...output) : undefined,
    };
    this.blueprint.sources = await sourcesFor(launch.options);
    return this.blueprint;
  }

  /** Runs the application on the template, where its migrations and its files take effect for all episodes. */
  private async runOnce<T>(job: (application: Application) => Promise<T>): Promise<T> {
    const deployment = await Deployment.start(await this.prepare(), { isFirstRun: true });
    return job(deployment.application).finally(() => deployment.drop());
  }

  /** Makes the first deployment, so that a fault shows at start, and learns from it how many the machine can hold. */
  private async fillPool(): Promise<void> {
    const { max, reuse, unconfined } = this.launch.options;
    const deployer = (this.deployer = new Deployer(this.blueprint as Blueprint, (cause) => {
      this.unfitCause = cause;
      this.log(unconfined ? 'log' : 'warn', `Each episode starts the application afresh, since ${cause}.`);
    }));
    const first = await deployer.deployFirst();
    const fitting =
      max === undefined &&
      (await capacityFor(first).catch(async (error: unknown) => {
        await first.drop();
        throw error;
      }));
    this.capacity = fitting ? fitting.episodes : (max as number);
    const bound = fitting ? `by ${fitting.bound}; app.max sets another number` : 'app.max';
    const way = first.blueprint.parent ? 'a clone' : reuse ? 'a reused process' : 'a new start';
    this.log(
      'log',
      `Each episode gets ${way} of the application. Up to ${this.capacity} can be open at once (${bound}).`,
    );
    this.pool = new Pool(
      { make: () => this.deploy(deployer), names: NAMES },
      { max: this.capacity, idleMs: IDLE_MS },
    );
    this.pool.add(first);
  }

  /** Logs a failed background start, which no reset would report. */
  private deploy(deployer: Deployer): Promise<Deployment> {
    return deployer.deploy().catch((error: unknown) => {
      if (!this.stopping.signal.aborted) this.log('warn', messageOf(error));
      throw error;
    });
  }

  private logRefusal(destination: string): void {
    const { refusedDestinations: known } = this;
    if (known.has(destination) || known.size >= MAX_WARNINGS) return;
    known.add(destination);
    this.log(
      'warn',
      `The application was refused a connection to ${destination}, and a step that needs it counts as a tool error. Answer that host in app.outbound, or point the application at \${DATABASE_URL}, \${REDIS_URL} or \${SMTP_PORT} in app.env.`,
    );
  }

  private logOutput(command: string, text: string, context?: Fields): void {
    this.log('debug', { ...context, process: command, msg: stripVTControlCharacters(text).trimEnd() });
  }

  private log(level: 'log' | 'warn' | 'debug', message: string | Fields): void {
    const write = () => new Logger('app')[level](message);
    if (this.early) this.early.push(write);
    else write();
  }
}

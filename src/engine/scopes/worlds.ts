import { Logger } from '@nestjs/common';
import type { EnvironmentClass, EnvironmentOptions } from '../../authoring/decorators.js';
import { StartupError } from '../../protocol/errors.js';
import { type Mode, type Seed } from '../../protocol/wire.js';
import { EpisodeTime } from '../../world/clock/episode-time.js';
import { followEpisodes } from '../../world/clock/globals.js';
import { watchConnections } from '../../world/connections.js';
import { EmbeddedResource } from '../../world/episode-resource.js';
import { SandboxPlan } from '../../world/sandbox/plan.js';
import { World, type Resource, type WorldOwner } from '../../world/world.js';
import { clockOf } from '../../world/clock/clock-option.js';

const MAX_WARNINGS = 100;

/** The embedded resources that some environment has as a provider. */
const claimed = new WeakSet<Resource>();

const isEmbedded = (resource: Resource) => resource instanceof EmbeddedResource;

/** A model that a tool makes only when it runs would come too late for that call, so the class's text is searched. */
function namesChatModel(target: unknown): boolean {
  return (
    typeof target === 'function' &&
    (/\bChatModel\b/.test(String(target)) || namesChatModel(Object.getPrototypeOf(target)))
  );
}

/** Knows one environment's clock and resources, and makes the world of each of its instances. */
export class Worlds implements WorldOwner {
  readonly clock?: ReturnType<typeof clockOf>;
  readonly sandbox: SandboxPlan;
  readonly live = new Set<World>();
  /** In the order in which they open. */
  resources: readonly Resource[] = [];
  private readonly recordsEffects: boolean;
  /** Those that have been warned of. Set in simulation, where an application is imported. */
  private readonly destinations?: Set<string>;
  private readonly started = new Set<EmbeddedResource>();
  private readonly seenAtStart = new Set<EmbeddedResource>();

  constructor(
    target: EnvironmentClass,
    options: EnvironmentOptions,
    private readonly mode: Mode,
    hasImports: boolean,
  ) {
    const { sandbox, effects = false } = options;
    const clock = clockOf(options);
    if (typeof effects !== 'boolean') throw new StartupError('The effects option must be true or false.');
    if (mode === 'simulation') this.clock = clock;
    this.sandbox = new SandboxPlan(sandbox);
    this.recordsEffects = effects || namesChatModel(target);
    if (hasImports && mode === 'simulation') this.destinations = new Set();
  }

  /** Whether an instance has state that its class's `snapshot` can't reach. */
  get haveState(): boolean {
    return this.clock !== undefined || this.resources.length > 0;
  }

  get reportChanges(): boolean {
    return this.resources.some((each) => 'changes' in each);
  }

  /** How many episodes can be open at once. */
  get capacity(): number {
    return Math.min(...this.resources.map(({ capacity = Infinity }) => capacity));
  }

  get needFrames(): boolean {
    return this.recordsEffects || this.haveState || this.destinations !== undefined;
  }

  /** Before any provider is built. */
  async beginStart(): Promise<void> {
    if (this.mode === 'simulation') EmbeddedResource.starting.add(this.seenAtStart);
    if (this.clock) await followEpisodes();
    if (this.destinations) watchConnections();
  }

  /** Nest runs no shutdown hook after a provider has failed, so what has started by then is stopped here. */
  async orAbandonStart<T>(building: T | Promise<T>): Promise<T> {
    try {
      return await building;
    } catch (error) {
      EmbeddedResource.starting.delete(this.seenAtStart);
      await Promise.all([...this.seenAtStart].map((resource) => resource.abandon()));
      throw error;
    }
  }

  /** Before any environment ends its start, so that an environment with no pool doesn't adopt another environment's pool. */
  use(provided: Resource[]): void {
    for (const resource of provided) claimed.add(resource);
    const used = provided.filter((each) => this.mode === 'simulation' || !isEmbedded(each));
    this.resources = [...new Set([...(this.sandbox.isUsed ? [this.sandbox] : []), ...used])];
  }

  /** Once every provider has started. */
  async endStart(): Promise<void> {
    const { starting } = EmbeddedResource;
    starting.delete(this.seenAtStart);
    const own = this.resources.filter(isEmbedded);
    // Where it has none as a provider, one may be inside an ORM.
    const embedded = own.length > 0 ? own : [...this.seenAtStart].filter((each) => !claimed.has(each));
    for (const others of starting) for (const resource of embedded) others.delete(resource);
    try {
      for (const resource of embedded) await this.adopt(resource);
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  create(seed: Seed, timeoutS: number): World {
    return new World(this, seed, timeoutS, this.clock && new EpisodeTime(this.clock.start.getTime(), seed));
  }

  opening(resource: Resource): void {
    // A failure to start also fails the opening, which reports it.
    if (isEmbedded(resource) && !this.started.has(resource)) this.adopt(resource).catch(() => undefined);
  }

  reached(destination: string): void {
    const { destinations } = this;
    if (!destinations || destinations.has(destination) || destinations.size >= MAX_WARNINGS) return;
    destinations.add(destination);
    new Logger('fakes').warn(
      `An episode of the application really used ${destination}, which all episodes share and no reset undoes. List its client in fakes, make the call an effect, or run the application with the option app.`,
    );
  }

  async stop(): Promise<void> {
    EmbeddedResource.starting.delete(this.seenAtStart);
    const started = [...this.started];
    this.started.clear();
    await Promise.all(started.map((resource) => resource.stop()));
  }

  private adopt(resource: EmbeddedResource): Promise<void> {
    this.started.add(resource);
    if (!this.resources.includes(resource)) this.resources = [resource, ...this.resources];
    return resource.start({ hasClock: this.clock !== undefined });
  }
}

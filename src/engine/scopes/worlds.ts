import type { EnvironmentOptions } from '../../authoring/decorators.js';
import { StartupError } from '../../protocol/errors.js';
import { type Mode, type Seed } from '../../protocol/wire.js';
import { EpisodeTime } from '../../world/clock/episode-time.js';
import { followEpisodes } from '../../world/clock/globals.js';
import { EmbeddedResource } from '../../world/episode-resource.js';
import { AllowList } from '../../world/network/allow-list.js';
import { ConnectionPolicy } from '../../world/network/connection-policy.js';
import { Slots } from '../../world/slots.js';
import { nameOf, World, type Resource, type WorldOwner } from '../../world/world.js';
import { clockOf } from '../../world/clock/clock-option.js';

/** The embedded resources that some environment has as a provider. */
const claimed = new WeakSet<Resource>();

/** By resource, since several environments may share one. */
const slots = new WeakMap<Resource, Slots>();

const isEmbedded = (resource: Resource) => resource instanceof EmbeddedResource;

/** An embedded resource makes a reset wait for its own pool, so it needs no slots. */
function boundByCapacity(resource: Resource): void {
  const { capacity = Infinity } = resource;
  if (capacity === Infinity || isEmbedded(resource) || slots.has(resource)) return;
  if (!Number.isInteger(capacity) || capacity < 1)
    throw new StartupError(
      `${nameOf(resource)}.capacity must be a whole number above 0, not ${String(capacity)}.`,
    );
  slots.set(resource, new Slots(nameOf(resource), capacity));
}

/** Knows one environment's clock and resources, and makes the world of each of its instances. */
export class Worlds implements WorldOwner {
  readonly clock?: ReturnType<typeof clockOf>;
  readonly live = new Set<World>();
  /** In the order in which they open. */
  resources: readonly Resource[] = [];
  /** Set in simulation, where an application is imported. */
  readonly connections?: ConnectionPolicy;
  ignored?: readonly string[];
  recordsEffects: boolean;
  private readonly started = new Set<EmbeddedResource>();
  private readonly seenAtStart = new Set<EmbeddedResource>();

  constructor(
    options: EnvironmentOptions,
    private readonly mode: Mode,
    hasImports: boolean,
  ) {
    const { effects = false, allowConnections } = options;
    const clock = clockOf(options);
    if (typeof effects !== 'boolean') throw new StartupError('The effects option must be true or false.');
    if (mode === 'simulation') this.clock = clock;
    this.recordsEffects = effects;
    const allowed = new AllowList(allowConnections);
    if (hasImports && mode === 'simulation') this.connections = new ConnectionPolicy(allowed);
    // In production, a function of the mode may still give imports to simulation.
    const mayImport = hasImports || (mode === 'production' && typeof options.imports === 'function');
    if (allowConnections && !mayImport)
      throw new StartupError(
        "allowConnections does nothing without imports: only then does simulation refuse a tool's connections. For the option app, use app.outbound.",
      );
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

  /** What to raise for a larger `capacity`, where anything bounds it. */
  get capacityBound(): string | undefined {
    const tightest = this.resources.find(({ capacity }) => capacity === this.capacity);
    return tightest && (tightest.capacityBound ?? `the capacity of ${nameOf(tightest)}`);
  }

  get needFrames(): boolean {
    return this.recordsEffects || this.haveState || this.connections !== undefined;
  }

  /** Before any provider is built. */
  async beginStart(): Promise<void> {
    if (this.mode === 'simulation') EmbeddedResource.starting.add(this.seenAtStart);
    if (this.clock) await followEpisodes();
    await this.connections?.enforce();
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
    this.resources = [...new Set(used)];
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
      for (const resource of this.resources) boundByCapacity(resource);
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

  slotsOf(resource: Resource): Slots | undefined {
    return slots.get(resource);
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

import { z } from 'zod';
import type { EnvironmentOptions } from '../../authoring/decorators.js';
import { dateOf } from '../../authoring/schemas/revive.js';
import { quote, StartupError } from '../../protocol/errors.js';
import { isFields, type Mode, type Seed } from '../../protocol/wire.js';
import { EpisodeTime } from '../../world/clock/episode-time.js';
import { followEpisodes } from '../../world/clock/globals.js';
import { SOURCE, starting, World, type Source } from '../../world/world.js';
import { SandboxPlan, LazyBox } from '../../world/sandbox/plan.js';

const ClockOption = z.strictObject({
  start: z.union([z.date(), z.string().transform(dateOf).pipe(z.date())], {
    error: 'expected a time such as 2026-01-01T09:00:00Z',
  }),
  stepS: z.number().min(0).default(0),
});

/** The sources that some environment has as a provider. */
const claimed = new WeakSet<Source>();

const sourcesIn = (provided: unknown[]) =>
  provided.flatMap((value) => (isFields(value) && SOURCE in value ? (value[SOURCE] as Source) : []));

/** Makes the world of each instance of one environment, and looks after the sources of its parts. */
export class Worlds {
  readonly clock?: z.output<typeof ClockOption>;
  readonly sandbox: SandboxPlan;
  private readonly sources = new Set<Source>();
  private readonly seenAtStart = new Set<Source>();

  constructor(
    { name, clock, sandbox }: EnvironmentOptions,
    private readonly mode: Mode,
  ) {
    const { data, error } = ClockOption.optional().safeParse(clock);
    if (error)
      throw new StartupError(
        `The clock of environment ${quote(String(name))} is not { start, stepS? }: ${z.prettifyError(error)}`,
      );
    if (mode === 'simulation') this.clock = data;
    this.sandbox = new SandboxPlan(sandbox);
  }

  /** Whether its instances must run in frames, whatever else they have. */
  get needFrames(): boolean {
    return this.clock !== undefined || this.sources.size > 0 || this.sandbox.isUsed;
  }

  get hasDatabase(): boolean {
    return this.sources.size > 0;
  }

  /** Before any provider is built. */
  beginStart(): void {
    if (this.mode === 'simulation') starting.add(this.seenAtStart);
    if (this.clock) followEpisodes();
  }

  /** Before any environment ends its start, so that an environment with no pool doesn't adopt another environment's pool. */
  claim(provided: unknown[]): void {
    for (const source of sourcesIn(provided)) claimed.add(source);
  }

  /** Once every provider has started. `provided` are their values. */
  async endStart(provided: unknown[]): Promise<void> {
    starting.delete(this.seenAtStart);
    if (this.mode !== 'simulation') return;
    const own = sourcesIn(provided);
    // Where it has none as a provider, one may be inside an ORM.
    for (const source of own.length > 0 ? own : [...this.seenAtStart].filter((each) => !claimed.has(each))) {
      this.adopt(source);
      for (const others of starting) others.delete(source);
    }
    try {
      for (const source of this.sources) await source.seal({ hasClock: this.clock !== undefined });
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  create(seed: Seed): World {
    const world = new World(
      seed,
      this.adopt,
      this.clock && new EpisodeTime(this.clock.start.getTime(), seed),
    );
    if (this.sandbox.isUsed) world.sandbox = new LazyBox(this.sandbox);
    return world;
  }

  /** Gives `world` its parts. */
  async enter(world: World, waitMs: number): Promise<void> {
    for (const source of this.sources) await source.enter(world, waitMs);
  }

  async stop(): Promise<void> {
    starting.delete(this.seenAtStart);
    const sources = [...this.sources];
    this.sources.clear();
    await Promise.all(sources.map((source) => source.release()));
  }

  private readonly adopt = (source: Source): void => {
    if (!this.sources.has(source)) source.retain();
    this.sources.add(source);
  };
}

import { createHash } from 'node:crypto';
import { createReadStream, realpathSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Change } from '../../../../protocol/replies.js';
import type { Fields } from '../../../../protocol/wire.js';
import { isWithin } from '../../../../world/sandbox/view.js';
import type { TableKeys } from '../../../../world/world.js';
import type { AppPlan } from '../../options.js';
import { projectOf } from '../../runtime/boundary/overlays.js';
import type { Layer } from '../../runtime/enclosure.js';
import { changesBetween, describeContent, keyedBy, MAX_TEXT_BYTES, type Rows } from '../rows.js';
import type { Service, ServiceHost, ServiceSource } from '../service.js';
import { restore, snapshotOf, type Snapshot } from './snapshot.js';
import { originalAt, touchedIn, type Entry } from './tree.js';

const TABLE = '@files';

async function restoreAll(layers: Layer[], snapshots: Snapshot[]): Promise<void> {
  for (const [at, snapshot] of snapshots.entries()) await restore(layers[at] as Layer, snapshot);
}

/** The application's files: the real ones, then what its first run wrote, then an episode's own. */
export class FilesSource implements ServiceSource {
  /** One for each layer. */
  private firstRun: Snapshot[] = [];
  private readonly cwd: string;
  private readonly project: string;

  constructor(private readonly options: AppPlan) {
    this.cwd = realpathSync(options.cwd);
    this.project = projectOf(this.cwd);
  }

  keysOf(table: string): TableKeys | undefined {
    return table === TABLE ? keyedBy('path') : undefined;
  }

  async open(host: ServiceHost): Promise<Service> {
    const layers = await host.layers;
    if (host.isFirstRun)
      return { started: async () => void (this.firstRun = await Promise.all(layers.map(snapshotOf))) };
    await restoreAll(layers, this.firstRun);
    // A path in the project is given from `cwd`, so that a task fits any checkout.
    const labelOf = (path: string) => (isWithin(path, this.project) ? relative(this.cwd, path) : path);
    return new Files(layers, labelOf, this.options.reuse);
  }
}

/** What one path held. A folder has no row. */
interface Seen {
  layer: Layer;
  path: string;
  row?: Fields;
}

class Files implements Service {
  private readonly overlays: Layer[];
  private atStart: Snapshot[] = [];
  private atBaseline = new Map<string, Seen>();
  private stamps = new Map<string, string | undefined>();

  constructor(
    private readonly layers: Layer[],
    private readonly labelOf: (path: string) => string,
    private readonly isReused: boolean,
  ) {
    this.overlays = layers.filter(({ isOverlay }) => isOverlay);
  }

  takeWrites(): string[] {
    const before = this.stamps;
    this.stamps = new Map(this.touched().map(({ label, entry }) => [label, entry?.stamp ?? 'gone']));
    return [...new Set([...before.keys(), ...this.stamps.keys()])]
      .filter((label) => before.get(label) !== this.stamps.get(label))
      .map((label) => `${TABLE} ${label}`);
  }

  async started(): Promise<void> {
    if (this.isReused) this.atStart = await Promise.all(this.layers.map(snapshotOf));
    this.takeWrites();
  }

  async freeze(): Promise<ServiceSource> {
    const snapshots = await Promise.all(this.layers.map(snapshotOf));
    return {
      open: async (host) => {
        const layers = await host.layers;
        await restoreAll(layers, snapshots);
        return new Files(layers, this.labelOf, false);
      },
    };
  }

  async rewind(): Promise<void> {
    await restoreAll(this.layers, this.atStart);
    this.takeWrites();
  }

  async baseline(): Promise<void> {
    this.atBaseline = await this.look();
  }

  async changes(): Promise<Change[]> {
    const states = [this.atBaseline, await this.look()];
    const paths = new Map(states.flatMap((state) => [...state]));
    const rowsOf = async (state: Map<string, Seen>): Promise<Rows> => {
      const rows: Rows = new Map();
      for (const [label, { layer, path }] of paths) {
        const row = state.has(label) ? state.get(label)?.row : await rowOf(label, originalAt(layer, path));
        if (row) rows.set(label, row);
      }
      return rows;
    };
    const [before, after] = (await Promise.all(states.map(rowsOf))) as [Rows, Rows];
    return changesBetween(TABLE, before, after);
  }

  private touched() {
    return this.overlays.flatMap((layer) =>
      [...touchedIn(layer)].map(([path, entry]) => ({
        layer,
        path,
        entry,
        label: this.labelOf(join(layer.path, path)),
      })),
    );
  }

  private async look(): Promise<Map<string, Seen>> {
    const seen = new Map<string, Seen>();
    for (const { layer, path, entry, label } of this.touched())
      seen.set(label, { layer, path, row: await rowOf(label, entry) });
    return seen;
  }
}

/** A symlink's content is where it leads. A file that has been closed to us has only its size. */
async function rowOf(path: string, entry?: Entry): Promise<Fields | undefined> {
  if (entry?.kind === 'link') return { path, ...describeContent(Buffer.from(entry.target ?? '')) };
  if (entry?.kind !== 'file') return undefined;
  const size = Number(entry.stats.size);
  try {
    if (size <= MAX_TEXT_BYTES) return { path, ...describeContent(await readFile(entry.source)) };
    const hash = createHash('sha256');
    await pipeline(createReadStream(entry.source), hash);
    return { path, size, sha256: hash.digest('hex') };
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EACCES') return { path, size, sha256: null };
    throw error;
  }
}

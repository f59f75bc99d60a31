import type { Provider } from '@nestjs/common';
import { Log } from '../../config/log.js';
import { Settings } from '../../config/settings.js';
import { Recorder } from '../../engine/episodes/recording.js';
import { Definition } from '../../engine/definition/definition.js';
import { Archive } from './archive.js';
import { openDatabase, sqlitePathOf } from './open-database.js';
import { ARCHIVE, RUNS } from './readers.js';
import { StoreRecorder } from './store-recorder.js';
import { Runs } from '../runs/runs.js';

/** `Archive`, `Runs` and `Recorder`, over the store at `url`. */
export function storeProviders(url: string): Provider[] {
  return [
    // It waits for the definition, so that a class with a fault leaves no file or connection behind.
    { provide: ARCHIVE, inject: [Definition], useFactory: async () => new Archive(await openDatabase(url)) },
    {
      provide: RUNS,
      inject: [ARCHIVE],
      useFactory: ({ db }: Archive) => new Runs(url, sqlitePathOf(url) === ':memory:' ? db : undefined),
    },
    {
      provide: Recorder,
      inject: [ARCHIVE, Definition, Settings, Log],
      useFactory: (...parts: Parameters<typeof StoreRecorder.start>) => StoreRecorder.start(...parts),
    },
  ];
}

/** A `Recorder` that only loads, for a replay. It needs no right to write. */
export function readOnlyStore(url: string): Provider {
  const useFactory = async (): Promise<Recorder> => {
    const archive = new Archive(await openDatabase(url, { onlyToRead: true }));
    return {
      healthy: true,
      begin: () => {
        throw new Error('The store was opened for reading.');
      },
      probe: () => Promise.resolve(),
      load: (id) => archive.load(id),
      stop: () => archive.db.destroy(),
    };
  };
  return { provide: Recorder, inject: [Definition], useFactory };
}

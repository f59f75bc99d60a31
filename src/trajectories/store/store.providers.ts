import type { Provider } from '@nestjs/common';
import { Log } from '../../config/log.js';
import { Settings } from '../../config/settings.js';
import { Recorder } from '../../engine/episodes/recording.js';
import { Definition } from '../../engine/registry/definition.js';
import { Archive } from './archive.js';
import { openDatabase } from './open-database.js';
import { StoreRecorder } from './store-recorder.js';

/** `Archive` and `Recorder`, over the store at `url`. */
export function storeProviders(url: string): Provider[] {
  return [
    // It waits for the definition, so that a class with a fault leaves no file or connection behind.
    { provide: Archive, inject: [Definition], useFactory: async () => new Archive(await openDatabase(url)) },
    {
      provide: Recorder,
      inject: [Archive, Definition, Settings, Log],
      useFactory: (...parts: Parameters<typeof StoreRecorder.start>) => StoreRecorder.start(...parts),
    },
  ];
}

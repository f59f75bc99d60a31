import { StartupError } from '../../protocol/errors.js';

/** A task, and where it stands, for messages. */
export interface PlacedTask {
  task: unknown;
  place: string;
  /** Set, in place of a task, where this one line or row can't be read. */
  fault?: StartupError;
}

export function placed(place: string, read: (place: string) => unknown): PlacedTask {
  try {
    return { task: read(place), place };
  } catch (error) {
    if (error instanceof StartupError) return { task: undefined, place, fault: error };
    throw error;
  }
}

import type { CallToolAction } from '../../protocol/wire.js';
import type { Outcome } from './replies.js';

/** Work that a feature has running for one episode. It is cancelled with the episode, and closed before its instance. */
export interface Attachment {
  cancel(): void;
  close?(): Promise<void>;
}

/**
 * Takes the calls that come with an episode's token while an action holds the session's queue, and makes them that
 * action's own steps. In the session's queue they would wait for the very action that waits for them.
 */
export interface InnerCalls {
  /** Fires when it takes no more calls. */
  readonly stopped: AbortSignal;
  /** Runs `job` when the earlier inner calls are done. */
  run<T>(job: () => Promise<T>): Promise<T>;
  watch(action: CallToolAction, step: () => Promise<Outcome>): Promise<Outcome>;
}

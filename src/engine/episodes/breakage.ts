import { OpenEnvError } from '../../protocol/errors.js';

/** Ends an episode in an error that was not the policy's doing. It quotes no exception, so its message is stored as it is. */
export class Breakage extends OpenEnvError {
  constructor(cause: string) {
    super('execution', cause);
  }
}

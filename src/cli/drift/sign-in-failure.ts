import { withoutErrorId } from '../../config/log.js';
import { messageOf } from '../../protocol/errors.js';

export const SIGN_IN_ADVICE =
  'drift signs in with the id that app.me gave in production. Make app.signIn take that id, and put that user in the seed. If app.signIn needs a claim, record it with OPENENV_STORE_CLAIMS.';

/** What `app.signIn` failed with, if that is why an instance was lost. The engine keeps only the text of such a cause. */
export function signInFailureIn(error: unknown): string | undefined {
  const message = withoutErrorId(messageOf(error));
  return /app\.signIn failed for .*?(?=\)\. A recorded episode |$)/s.exec(message)?.[0];
}

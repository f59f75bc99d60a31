import { HiddenError } from '../../config/log.js';
import { SignInFailed } from '../../features/app/sign-ins.js';

export const SIGN_IN_ADVICE =
  'drift signs in with the id that app.me gave in production. Make app.signIn take that id, and put that user in the seed. If app.signIn needs a claim, record it with OPENENV_STORE_CLAIMS.';

/** What `app.signIn` failed with, if that is why an instance was lost. */
export function signInFailureIn(error: unknown): string | undefined {
  if (error instanceof SignInFailed) return error.message;
  if (error instanceof HiddenError) return signInFailureIn(error.exception);
  return error instanceof Error ? signInFailureIn(error.cause) : undefined;
}

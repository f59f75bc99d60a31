/** The `code` of an error of a service that the environment depends on. Unlike a class, it survives in an effect's record. */
export const OUTAGE = 'OPENENV_OUTAGE';

const MOST_CAUSES = 10;

/** Also true of an error that only wraps an outage. */
export function isOutage(error: unknown, depth = 0): boolean {
  if (typeof error !== 'object' || error === null || depth > MOST_CAUSES) return false;
  const { code, cause } = error as { code?: unknown; cause?: unknown };
  const inner: unknown[] = error instanceof AggregateError ? (error.errors as unknown[]) : [cause];
  return code === OUTAGE || inner.some((each) => isOutage(each, depth + 1));
}

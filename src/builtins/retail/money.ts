/** Rounds to two places as Python's `round` does: by the exact binary value, with a tie going to the even cent. */
export function toCents(amount: number): number {
  // Only an odd number of eighths lies exactly between two cents.
  const tie = Math.abs(amount * 8) % 2 === 1;
  const rounded = tie ? (2 * Math.round(amount * 50)) / 100 : Number(amount.toFixed(2));
  return rounded === 0 ? 0 : rounded;
}

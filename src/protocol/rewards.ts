/** Rewards of 0.7, 0.2 and 0.1 add up to just under 1. Within this, two rewards are equal. */
export function residueOf(mark: number): number {
  return 1e-9 * Math.max(1, Math.min(Math.abs(mark), 1e3));
}

export function reaches(reward: number, mark: number): boolean {
  return reward >= mark - residueOf(mark);
}

/** A sum of decimals as a person would have it: 0.7 + 0.2 is 0.9. Any other sum is left as it is. */
export function addRewards(total: number, reward: number): number {
  const sum = total + reward;
  const decimal = Math.round(sum * 1e9) / 1e9;
  return Math.abs(decimal - sum) <= 2 * Number.EPSILON * Math.max(Math.abs(total), Math.abs(reward))
    ? decimal + 0
    : sum;
}

type Filter = Record<string, string>;

/** The one split that differs from `typed` only in case, or else `typed`. */
function splitNamed(typed: string, splits: string[]): string {
  const [only, another] = splits.filter((split) => split.toLowerCase() === typed.toLowerCase());
  return only !== undefined && another === undefined ? only : typed;
}

/** The Task field takes an index in the chosen split, or a name as the figures or the list print it, in any case. */
export function withTask({ index = '', task = '', ...others }: Filter, splits: string[]): Filter {
  const text = (task || index).trim();
  const parts = /^(?:(.+?)(?:\s*\/\s*|\s+))?(\d+)$/s.exec(text);
  const split = parts?.[1] ?? others.split;
  return {
    ...others,
    ...(split && { split: splitNamed(split, splits) }),
    ...(parts ? { index: parts[2] ?? '' } : text && { task: text.toLowerCase() }),
  };
}

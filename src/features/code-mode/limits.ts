/** The bounds of one run. The tool's description and docs/sandbox.md state them. */
export const LIMITS = {
  /** The code's own running time, without its waits for tools. */
  computeS: 5,
  memoryMb: 64,
  stackMb: 1,
  calls: 200,
  codeLength: 100_000,
  /** Of the result, and of one call's arguments, as JSON. */
  valueBytes: 2 ** 20,
  logLength: 16_000,
} as const;

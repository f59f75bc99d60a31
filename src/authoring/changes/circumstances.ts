/** From an episode's first moment to its last. */
export interface Span {
  startMs: number;
  endMs: number;
}

/** What a comparison needs to know of the episode whose changes it has. */
export interface Circumstances {
  span: Span;
  /** The option `tasks.ignore`. */
  ignore?: readonly string[];
}

/** The engine sets `find`, which gives the calling episode's circumstances. */
export const callingEpisode: { find?: () => Circumstances | undefined } = {};

/** Outside an episode, `$time` counts from any moment since this process began. */
export function circumstancesNow(): Circumstances {
  return callingEpisode.find?.() ?? { span: { startMs: performance.timeOrigin, endMs: Date.now() } };
}

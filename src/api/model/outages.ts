import type { Episode } from '../../engine/episodes/episode.js';
import type { ModelCallRecord } from '../../engine/episodes/recording.js';
import { OUT_OF_CONTEXT, type Fault } from '../../models/dialects/dialect.js';
import { listOf } from '../../protocol/conversations.js';

/** Any other 4xx may come of what the policy wrote, which must not let it escape its score. */
const ENDPOINT_FAULTS = [401, 402, 403, 404, 408, 429];

/** Tells each episode whether its policy's endpoint is failing. An agent may put that into words and stop. */
export class Outages {
  private readonly states = new WeakMap<Episode, { usesTools: boolean; wasAnswered: boolean }>();

  note(episode: Episode, { request }: ModelCallRecord, fault?: Fault): void {
    const usesTools = listOf(request.tools).length > 0;
    const before = this.states.get(episode);
    // A side call, as for a title, offers no tools, and may fail at no cost to the episode.
    if (before?.usesTools && !usesTools) return;
    const wasAnswered = !fault || (before?.usesTools === usesTools && before.wasAnswered);
    this.states.set(episode, { usesTools, wasAnswered });
    // Only the first prompt's length is not the policy's doing.
    const isOutage =
      fault &&
      (fault.code === OUT_OF_CONTEXT
        ? !wasAnswered
        : fault.status >= 500 || ENDPOINT_FAULTS.includes(fault.status));
    episode.outage = isOutage ? fault.message : undefined;
  }
}

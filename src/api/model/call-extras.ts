import { listOf } from '../../protocol/conversations.js';
import type { Fields } from '../../protocol/wire.js';
import type { Answer } from '../../models/answer.js';

/** What a provider adds to a tool call and wants back with it, such as Gemini's thought signature. Few dialects have a place for it. */
export class CallExtras {
  private readonly byEpisode = new WeakMap<object, Map<unknown, Fields>>();

  keep(episode: object, { blocks }: Answer): void {
    for (const { id, extra } of blocks)
      if (extra)
        this.byEpisode.set(
          episode,
          (this.byEpisode.get(episode) ?? new Map<unknown, Fields>()).set(id, extra),
        );
  }

  restore(episode: object, messages: Fields[]): void {
    const extras = this.byEpisode.get(episode);
    for (const call of extras ? messages.flatMap(({ tool_calls }) => listOf(tool_calls)) : [])
      Object.assign(call, { ...extras?.get(call.id), ...call });
  }
}

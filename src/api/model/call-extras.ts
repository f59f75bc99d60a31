import { listOf } from '../../protocol/conversations.js';
import type { Fields } from '../../protocol/wire.js';
import type { Answer } from '../../models/answer.js';

/** What a provider adds to a tool call and wants back with it, such as Gemini's thought signature. Few dialects have a place for it. */
export class CallExtras {
  private readonly byEpisode = new WeakMap<object, Map<unknown, Fields>>();

  keep(episode: object, { blocks }: Answer): void {
    const extras = this.byEpisode.get(episode) ?? new Map<unknown, Fields>();
    for (const { id, extra } of blocks) if (extra) extras.set(id, extra);
    if (extras.size > 0) this.byEpisode.set(episode, extras);
  }

  restore(episode: object, messages: Fields[]): void {
    const extras = this.byEpisode.get(episode);
    for (const call of extras ? messages.flatMap(({ tool_calls }) => listOf(tool_calls)) : [])
      Object.assign(call, { ...extras?.get(call.id), ...call });
  }
}

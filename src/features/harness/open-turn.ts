import { OpenEnvError } from '../../protocol/errors.js';
import { isFields, type CallToolAction } from '../../protocol/wire.js';
import type { InnerCalls } from '../../engine/episodes/attachments.js';
import type { Episode } from '../../engine/episodes/episode.js';
import type { OpenAction } from '../../engine/episodes/open-action.js';
import type { ModelCallRecord } from '../../engine/episodes/recording.js';
import type { Outcome } from '../../engine/episodes/replies.js';
import { Queue } from '../../engine/sessions/queue.js';
import type { AcpAgent } from './acp-agent.js';
import type { TurnEvents } from './turn-events.js';

/** What the doors reach while an agent answers. The turn holds its session's queue, so its calls have their own. */
export class OpenTurn implements InnerCalls {
  response = '';
  /** Resolves when one of its calls has ended the episode. */
  readonly episodeEnded = new Promise<undefined>((resolve) => (this.onEnded = () => resolve(undefined)));
  declare private onEnded: () => void;
  private readonly stopping = new AbortController();
  readonly stopped: AbortSignal = this.stopping.signal;
  private readonly queue = new Queue(() => this.episode.endReason && this.onEnded());

  private weight = 0;

  constructor(
    private readonly episode: Episode,
    readonly action: OpenAction,
    readonly events: TurnEvents,
    private readonly agent: () => AcpAgent | undefined,
  ) {}

  run<T>(job: () => Promise<T>): Promise<T> {
    return this.queue.run(() => {
      if (this.stopped.aborted && !this.episode.endReason)
        throw new OpenEnvError('out_of_turn', 'The turn is over.');
      return job();
    });
  }

  /** Watches a call that `run` has let in. */
  async watch(action: CallToolAction, step: () => Promise<Outcome>): Promise<Outcome> {
    this.episode.requireLive();
    this.events.toolCalled(action);
    const outcome = await step();
    this.action.add(outcome);
    this.events.toolAnswered(action, outcome);
    return outcome;
  }

  /** Gives how many bytes its words have taken so far, with their events. */
  say(text: string): number {
    if (text === '') return this.weight;
    this.response += text;
    this.events.emit('text_output', { text });
    return (this.weight += text.length + 64);
  }

  modelAnswered(record: ModelCallRecord): void {
    this.events.modelAnswered(record);
    for (const call of [record.response?.message.tool_calls].flat()) {
      if (isFields(call) && isFields(call.function))
        this.agent()?.permissions.note(String(call.id), { asked: String(call.function.name) });
    }
  }

  refuseCalls(): void {
    this.stopping.abort();
  }

  /** Resolves when the calls that it has let in are done. */
  end(): Promise<void> {
    return this.queue.run(() => Promise.resolve());
  }
}

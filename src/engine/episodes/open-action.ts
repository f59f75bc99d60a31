import { addRewards } from '../../protocol/rewards.js';
import type { StepAction } from './actions.js';
import { Breakage } from './breakage.js';
import type { Episode } from './episode.js';
import type { Outcome } from './replies.js';
import type { CompletedAction, Request } from './request.js';

/**
 * An action that makes steps of its own, such as a turn. Its work is done before its own step, which takes the
 * finished result. So a replay, which has only the record, takes the same steps in the same order.
 */
export class OpenAction {
  private readonly firstStep: number;
  private readonly startedAt = performance.now();
  private reward: number | null = null;
  private waitedFor?: Promise<string | undefined>;

  constructor(
    private readonly episode: Episode,
    private readonly kind: CompletedAction['kind'],
  ) {
    episode.requireLive();
    this.firstStep = episode.stepCount;
  }

  /** Counts the reply to a step that it made. */
  add({ reward }: Outcome): void {
    if (reward !== null) this.reward = addRewards(this.reward ?? 0, reward);
  }

  /** In simulation, where its deadline has passed. If that was not the policy's doing, it will end in an error. */
  noteDeadline(): void {
    const asking = async () => this.episode.call((instance, call) => instance.waitingFor(call));
    this.waitedFor = asking().catch(() => undefined);
  }

  /** Takes its own step. The reply's reward is the sum of all. */
  async close(action: StepAction, request: Request, given: CompletedAction['result']): Promise<Outcome> {
    const cause = this.waitedFor && (await this.waitedFor);
    const result = cause ? new Breakage(`The step passed its deadline while it waited for ${cause}.`) : given;
    const inner = { inner_steps: this.episode.stepCount - this.firstStep, inner_reward: this.reward };
    const completed = { kind: this.kind, result, inner, startedAt: this.startedAt };
    const outcome = await this.episode.step(action, request, { completed });
    this.add(outcome);
    return { ...outcome, reward: this.reward };
  }
}

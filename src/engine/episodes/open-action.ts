import { addRewards } from '../../protocol/rewards.js';
import type { Given } from './action-result.js';
import type { StepAction } from './actions.js';
import type { Episode } from './episode.js';
import type { Outcome } from './replies.js';
import type { Request } from './request.js';

/**
 * An action that makes steps of its own, such as a turn. Its work is done before its own step, which takes the
 * result as given. So a replay, which has only the record, takes the same steps in the same order.
 */
export class OpenAction {
  private readonly firstStep: number;
  private readonly startedAt = performance.now();
  private reward: number | null = null;

  constructor(private readonly episode: Episode) {
    episode.requireLive();
    this.firstStep = episode.stepCount;
  }

  /** Counts the reply to a step that it made. */
  add({ reward }: Outcome): void {
    if (reward !== null) this.reward = addRewards(this.reward ?? 0, reward);
  }

  /** Takes its own step. The reply's reward is the sum of all. */
  async close(action: StepAction, request: Request, given: Given): Promise<Outcome> {
    const inner = { inner_steps: this.episode.stepCount - this.firstStep, inner_reward: this.reward };
    const outcome = await this.episode.step(action, {
      ...request,
      startedAt: this.startedAt,
      given: given instanceof Error ? given : { ...given, metadata: { ...given.metadata, ...inner } },
    });
    this.add(outcome);
    return { ...outcome, reward: this.reward };
  }
}

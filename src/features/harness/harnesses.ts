import type { HarnessOptions } from '../../authoring/decorators.js';
import type { Extension } from '../../engine/definition/extension.js';
import type { StepAction, TurnAction } from '../../engine/episodes/actions.js';
import type { Episode } from '../../engine/episodes/episode.js';
import type { Outcome } from '../../engine/episodes/replies.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import type { ActionHandler, Session, SessionRequest } from '../../engine/sessions/session.js';
import type { SandboxPlan } from '../../world/sandbox/plan.js';
import { hosted } from '../../world/sandbox/programs.js';
import { Harness, type SharedByHarnesses } from './harness.js';
import { planHarness, type HarnessPlan } from './plan.js';
import { HarnessTurns } from './turns.js';

/** `setting` is OPENENV_HARNESS, which replaces the class's own. */
export function harnessExtension(
  own: HarnessOptions | undefined,
  sandbox: SandboxPlan,
  setting?: string,
): Extension {
  const plan = planHarness(own, setting);
  if (!plan) return {};
  if (plan.sandbox) sandbox.use(hosted(plan).shown);
  const useFactory = (pool: SessionPool) => new Harnesses(pool, plan);
  return {
    actionKinds: [new HarnessTurns(plan)],
    providers: [{ provide: Harnesses, inject: [SessionPool], useFactory }],
  };
}

/** Answers `{ message }` with the episode's own harness. */
export class Harnesses implements ActionHandler, SharedByHarnesses {
  entrance?: SharedByHarnesses['entrance'];
  readonly running = new Set<object>();
  private readonly byEpisode = new WeakMap<Episode, Harness>();

  constructor(
    private readonly pool: SessionPool,
    readonly plan: HarnessPlan,
  ) {
    pool.handlers.push(this);
  }

  handles(action: StepAction): boolean {
    return action.type === 'message';
  }

  take(action: TurnAction, request: SessionRequest, episode: Episode, session: Session): Promise<Outcome> {
    return this.harnessOf(episode, session).answer(action, request);
  }

  /** Starts a session's harness ahead of its first turn. */
  start(session: Session, request: SessionRequest): Promise<void> {
    return session.inEpisode(request, (episode) => this.harnessOf(episode, session).start());
  }

  /** The turn that an episode's harness is taking, if any. */
  turnOf(episode: Episode): Harness['turn'] {
    return this.byEpisode.get(episode)?.turn;
  }

  private harnessOf(episode: Episode, session: Session): Harness {
    const harness =
      this.byEpisode.get(episode) ?? new Harness(this.pool.served, this, episode, session.tokenOf(episode));
    this.byEpisode.set(episode, harness);
    return harness;
  }
}

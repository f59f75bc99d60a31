import { andThen, type Awaitable } from '../../authoring/hooks.js';
import type { Settings } from '../../config/settings.js';
import { ambientEffects } from '../../world/effects/effect.js';
import type { Call } from '../calls/call.js';
import type { Definition } from '../definition/definition.js';
import type { Scopes } from '../scopes/scopes.js';
import { Host, type EpisodeStart, type Instance } from './hosting.js';
import { LocalInstance } from './local-instance.js';
import { ResultLimit } from './result-limit.js';

/** The most that a shutdown gives to what is still open once it has waited for the sessions. */
const MAX_HURRY_S = 2;

/** Hosts instances in the calling thread. */
export class LocalHost extends Host {
  private readonly limit: ResultLimit;
  private isFirst = true;

  constructor(
    private readonly definition: Definition,
    private readonly scopes: Scopes,
    private readonly settings: Settings,
  ) {
    super();
    this.limit = new ResultLimit(settings.maxResultBytes);
  }

  create(call: Call, start: EpisodeStart): Awaitable<Instance> {
    const { definition, scopes, settings, limit } = this;
    if (this.isFirst && !scopes.worlds.needFrames && !ambientEffects.areExpected)
      ambientEffects.mayBeMissed = true;
    this.isFirst = false;
    return andThen(
      scopes.open(call, start.seed, settings.stepTimeoutS),
      (scope) => new LocalInstance(definition, scopes.worlds, scope, start, limit),
    );
  }

  stop(): Promise<void> {
    return this.scopes.closeAll(Math.min(MAX_HURRY_S, this.settings.shutdownTimeoutS / 10));
  }
}

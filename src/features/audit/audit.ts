import { Injectable } from '@nestjs/common';
import type { Logger } from 'pino';
import type { Definition } from '../../engine/definition/definition.js';
import type { Extension } from '../../engine/definition/extension.js';
import type { ObservedCall, ObservedEpisode, Observer } from '../../engine/episodes/observers.js';
import type { Outcome } from '../../engine/episodes/replies.js';
import { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import { failureKindOf, StartupError } from '../../protocol/errors.js';
import type { Mode } from '../../protocol/wire.js';
import { checkPaths } from './paths.js';
import { ProductionRecording } from './production-recording.js';
import { Redactor } from './redactor.js';

/** `redact` is checked in both modes, so that a fault shows in training and not first in production. */
export function auditExtension(mode: Mode): Extension {
  return {
    tools(tools) {
      for (const { name, redact, input, output } of tools)
        if (redact !== undefined) checkPaths(name, redact, input.jsonSchema, output?.jsonSchema);
      return tools;
    },
    providers: mode === 'production' ? [Audit] : [],
  };
}

export function redactsValues({ mode, toolsOfBothModes }: Definition): boolean {
  return mode === 'production' && toolsOfBothModes.some(({ redact }) => redact?.length);
}

/** Production's account of its tool calls: a line of the log for each, and a record without what `redact` names. */
@Injectable()
class Audit implements Observer {
  readonly isOn: boolean;
  private readonly logger?: Logger;
  private readonly redactors?: WeakMap<ObservedEpisode, Redactor>;

  constructor(private readonly served: ServedEnvironment) {
    const { audit, logLevel, storeClaims, storeUrl } = served.settings;
    if (storeClaims && !storeUrl)
      throw new StartupError('OPENENV_STORE_CLAIMS needs a store to keep them in: set OPENENV_STORE.');
    // A level that was raised to quieten the log must not lose the audit.
    if (audit === 'on' && logLevel !== 'silent') this.logger = served.log.logger.child({}, { level: 'info' });
    if (redactsValues(served.definition)) this.redactors = new WeakMap();
    this.isOn = Boolean(this.logger ?? this.redactors);
    served.observers.all.push(this);
    if (served.recorder)
      served.beginRecording = (head, episode, request) =>
        new ProductionRecording(served, head, episode, this.redactors?.get(episode), request);
  }

  onEpisode(episode: ObservedEpisode): void {
    if (!this.redactors) return;
    const redactor = new Redactor(this.served.definition);
    this.redactors.set(episode, redactor);
    episode.scrub = redactor.secrets.scrubError;
  }

  async watch(call: ObservedCall, run: () => Promise<Outcome>): Promise<Outcome> {
    if (call.episode) this.redactors?.get(call.episode)?.learn(call.name, call.arguments);
    try {
      const outcome = await run();
      this.log(call, outcome.failure?.error_type ?? 'ok', outcome.isUnrecorded);
      return outcome;
    } catch (error) {
      this.log(call, failureKindOf(error));
      throw error;
    }
  }

  private log(
    { name, request, startedAt, episode }: ObservedCall,
    outcome: string,
    unrecorded?: boolean,
  ): void {
    this.logger?.info(
      {
        tool: name.slice(0, 128),
        caller: (episode?.actor ?? request.caller).id,
        outcome,
        duration_ms: Math.round((performance.now() - startedAt) * 1000) / 1000,
        transport: request.transport,
        request_id: request.requestId,
        trajectory_id: episode?.recording?.id,
        unrecorded,
      },
      unrecorded ? 'audit: unrecorded' : 'audit',
    );
  }
}

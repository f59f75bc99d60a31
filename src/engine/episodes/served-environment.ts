import { Inject, Injectable, Optional } from '@nestjs/common';
import { Log } from '../../config/log.js';
import { Settings } from '../../config/settings.js';
import { OpenEnvError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import { Recorder, type TrajectoryHead } from './recording.js';
import { Telemetry } from './telemetry.js';
import { Host } from '../instances/hosting.js';
import { Definition } from '../definition/definition.js';
import { Scopes } from '../scopes/scopes.js';
import { Observers, type ObservedEpisode } from './observers.js';
import type { Request } from './request.js';

/** An environment as it is served: its definition, and the ports that its episodes share. */
@Injectable()
export class ServedEnvironment {
  readonly observers = new Observers();
  /** Fires when shutdown begins. */
  readonly draining = new AbortController();
  /** Starts an episode's record. A feature may replace this, to put its own rules around the recorder. */
  beginRecording = (head: TrajectoryHead, _episode: ObservedEpisode, _request: Request) =>
    this.recorder?.begin(head);

  constructor(
    readonly definition: Definition,
    readonly scopes: Scopes,
    readonly settings: Settings,
    readonly log: Log,
    readonly host: Host,
    @Optional() @Inject(Recorder) readonly recorder?: Recorder,
    @Optional() @Inject(Telemetry) readonly telemetry?: Telemetry,
  ) {
    for (const warning of definition.warnings) log.logger.warn(warning);
  }

  /** Whatever was thrown, as the error that a door sends. Each door passes a failure through here once. */
  refuse(error: unknown, context?: Fields): OpenEnvError {
    const failure = error instanceof OpenEnvError ? error : this.log.hide(error, 'The request', context);
    this.telemetry?.refused(failure.kind);
    this.log.refusal(failure, context);
    return failure;
  }
}

import { Inject, Injectable, Optional } from '@nestjs/common';
import { Log } from '../../config/log.js';
import { Settings } from '../../config/settings.js';
import { OpenEnvError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import { Recorder } from './recording.js';
import { Telemetry } from './telemetry.js';
import { Host } from '../instances/hosting.js';
import { Definition } from '../definition/definition.js';
import { Audit } from '../../features/audit/audit.js';

/** An environment as it is served: its definition, and the ports that its episodes share. */
@Injectable()
export class ServedEnvironment {
  /** Gives the base URL by which a harness reaches `/mcp` and the gateway. Unset where there are no doors. */
  entrance?: () => Promise<string>;
  readonly audit: Audit;

  constructor(
    readonly definition: Definition,
    readonly settings: Settings,
    readonly log: Log,
    readonly host: Host,
    @Optional() @Inject(Recorder) readonly recorder?: Recorder,
    @Optional() @Inject(Telemetry) readonly telemetry?: Telemetry,
  ) {
    this.audit = new Audit(definition, settings, log);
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

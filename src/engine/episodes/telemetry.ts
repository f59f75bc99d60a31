import type { FailureKind } from '../../protocol/errors.js';
import { Ending } from '../../protocol/replies.js';
import type { ToolErrorType } from '../../protocol/wire.js';

/** The metrics port. No argument is ever a caller's text. */
export abstract class Telemetry {
  abstract step(tool: string, durationMs: number, error?: ToolErrorType): void;
  abstract episodeEnded(reason: Ending, totalReward: number | null): void;
  abstract refused(kind: FailureKind): void;
}

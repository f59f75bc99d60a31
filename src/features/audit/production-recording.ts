import { valueAt } from '../../authoring/schemas/schema.js';
import type { Caller } from '../../authoring/hooks.js';
import type { Fields } from '../../protocol/wire.js';
import {
  Recorded,
  WRITING,
  type ModelCallRecord,
  type Recorder,
  type Recording,
  type StepRecord,
  type TrajectoryHead,
} from '../../engine/episodes/recording.js';
import type { Request } from '../../engine/episodes/request.js';
import { Call, cancelled } from '../../engine/calls/call.js';
import { Redactor } from './redactor.js';
import type { ObservedEpisode } from '../../engine/episodes/observers.js';
import { OpenEnvError } from '../../protocol/errors.js';
import { ServedEnvironment } from '../../engine/episodes/served-environment.js';

/** How long a call waits for the store, before it runs and again after. */
const PATIENCE_S = 5;

const LOST = 'an earlier write of its trajectory was lost';

const patiently = async (write: Promise<void>) => new Call().within(PATIENCE_S, write);

/** A session's record in production. Where a write is lost, the instance lives on, and a new trajectory takes over. */
export class ProductionRecording implements Recording {
  private readonly recorder: Recorder;
  private current: Recording;
  private first?: StepRecord;
  private count = 0;
  private isBroken = false;
  /** An agent's last words may come after its session has closed, and still belong to this trajectory. */
  private hasEnded = false;

  constructor(
    private readonly served: ServedEnvironment,
    private readonly head: TrajectoryHead,
    private readonly episode: ObservedEpisode,
    private readonly redactor: Redactor | undefined,
    /** The request that started the session, for which its first record is proof enough of the store. */
    private begunBy?: Request,
  ) {
    this.recorder = served.recorder as Recorder;
    this.current = this.recorder.begin(head);
  }

  get id(): string {
    return this.current.id;
  }

  async ready(request: Request): Promise<void> {
    const isProven = request === this.begunBy && !this.isBroken;
    this.begunBy = undefined;
    if (isProven) return;
    try {
      await patiently(this.recorder.probe());
      if (this.isBroken && !this.hasEnded) await this.beginAgain();
    } catch (error) {
      throw this.failure(error, request);
    }
    if (request.signal?.aborted) throw cancelled();
  }

  /** A tool has run by now, so its agent must hear the truth whatever the store does. */
  async append(record: StepRecord, step?: Recorded): Promise<void> {
    if (!step) return this.write((this.first = record));
    try {
      const caller = record.caller && { ...record.caller, claims: this.claimsOf(step.caller) };
      await this.write({ ...(this.redactor?.step(record, step.actionResult) ?? record), caller });
    } catch (error) {
      this.end('error');
      this.failure(error);
      step.isUnrecorded = true;
    }
  }

  /** The model has answered by now, so the agent gets the answer whatever the store does. */
  async appendModelCall(call: ModelCallRecord): Promise<void> {
    try {
      if (this.isBroken) throw new Error(LOST);
      await patiently(this.current.appendModelCall(this.redactor ? Redactor.modelCall(call) : call));
    } catch (error) {
      this.end('error');
      this.failure(error);
    }
  }

  end(reason: Parameters<Recording['end']>[0]): void {
    if (!this.isBroken && !this.hasEnded) this.current.end(reason);
    if (reason === 'error') this.isBroken = true;
    else this.hasEnded = true;
  }

  private async write(record: StepRecord): Promise<void> {
    if (this.isBroken) throw new Error(LOST);
    await patiently(this.current.append({ ...record, index: this.count++ }));
  }

  private async beginAgain(): Promise<void> {
    this.current = this.recorder.begin(this.head);
    this.count = 0;
    this.isBroken = false;
    try {
      await this.write(this.first as StepRecord);
    } catch (error) {
      this.end('error');
      throw error;
    }
  }

  private failure(error: unknown, request?: Request): OpenEnvError {
    return this.served.log.hide(error, WRITING, this.episode.logContext(request), { kind: 'unavailable' });
  }

  /** A name with dots is a claim's own, as a URL is, or else a path. */
  private claimsOf({ claims }: Caller): Fields | undefined {
    const names = this.served.settings.storeClaims?.split(/\s*,\s*/);
    if (!claims || !names) return undefined;
    const kept: Fields = {};
    for (const name of names) {
      const path = Object.hasOwn(claims, name) ? [name] : name.split('.');
      const value = valueAt(claims, path);
      if (value === undefined) continue;
      const holder = path.slice(0, -1).reduce((outer, key) => (outer[key] ??= {}) as Fields, kept);
      holder[path.at(-1) as string] = structuredClone(value);
    }
    return kept;
  }
}

import type { Caller } from '../../authoring/hooks.js';
import { parseExact, restoreSeed, toJson } from '../../protocol/json.js';
import { whole } from '../../protocol/text.js';
import type { EpisodeState, Fields, ResetOptions, StepResult } from '../../protocol/wire.js';
import { encodeOutcome, type Outcome } from '../episodes/replies.js';
import { INFRASTRUCTURE } from '../calls/call.js';
import type { SessionPool } from './session-pool.js';
import type { Session, SessionRequest } from './session.js';
import type { Change } from '../../protocol/replies.js';

/** A trainer in this process. Values pass through JSON both ways, as on the wire. */
export class LocalTrainer {
  private readonly session: Session;

  private readonly request: SessionRequest;

  constructor(pool: SessionPool, actor?: Caller) {
    this.request = { caller: INFRASTRUCTURE, transport: 'local', actor };
    this.session = pool.open('one-off', INFRASTRUCTURE);
  }

  async reset(options: ResetOptions = {}): Promise<StepResult> {
    return toResult(await this.session.reset(parse(toJson(options)), this.request));
  }

  async step(action: object): Promise<StepResult> {
    return toResult(await this.session.act(parseExact(toJson(action)), this.request));
  }

  async state(): Promise<Fields & EpisodeState> {
    return parse(await this.session.state(), 'episode') as Fields & EpisodeState;
  }

  /** What `score` would get from `changes()` now. Undefined where no resource reports any. */
  async changes(): Promise<Change[] | undefined> {
    const stored = await this.session.read(
      'changes',
      (instance, call) => instance.changes(call),
      this.request,
    );
    if (stored?.isTruncated) throw new Error('its changes are larger than the limit of 1 MB');
    return stored && (parseExact(stored.json) as Change[]);
  }

  /** Moves the episode's clock on, with no step. */
  wait(seconds: number): Promise<void> {
    return this.session.read('The clock', (instance, call) => instance.tick(call, seconds), this.request);
  }

  /** Moves the clock for the next step, so that what time brings about can be told from what the step's action does. */
  tickAhead(): Promise<void> {
    return this.session.tickAhead(this.request);
  }

  /** The episode's time, in milliseconds since the epoch. */
  now(): Promise<number> {
    return this.session.read('The clock', (instance, call) => instance.now(call), this.request);
  }

  /** Makes the episode's resources generate other keys than they would. */
  skipKeys(): Promise<void> {
    return this.session.read('Skipping keys', (instance, call) => instance.skipKeys(call), this.request);
  }

  close(): Promise<void> {
    return this.session.close();
  }
}

function parse(text: string, ...seedPath: string[]): unknown {
  const value: unknown = parseExact(text);
  restoreSeed(value, text, ...seedPath);
  return value;
}

function toResult(outcome: Outcome): StepResult {
  return {
    metadata: {},
    ...(parse(whole(encodeOutcome(outcome)), 'metadata') as Omit<StepResult, 'metadata'>),
  };
}

import { Labels } from '../protocol/labels.js';
import type { EpisodeState, Fields, ResetOptions, StepResult } from '../protocol/wire.js';
import { Endpoint, type ClientOptions } from './endpoint.js';
import { TrainerSession } from './trainer-session.js';

export interface EnvClientOptions extends ClientOptions {
  /** After a lost connection, connect again and repeat a reset or go on from the episode's record. Off by default. */
  resume?: boolean;
  /** How long to keep trying to resume. Defaults to 30. */
  resumeTimeoutS?: number;
}

/**
 * A trainer's client for `/ws`. Subclass it with an environment's types, and override the three
 * protected methods where they differ from the wire. It connects on first use.
 */
export abstract class EnvClient<Action, Observation, State = Fields> implements AsyncDisposable {
  readonly #session: TrainerSession;

  constructor(options: EnvClientOptions) {
    this.#session = new TrainerSession(
      new Endpoint(options),
      options.resume ? (options.resumeTimeoutS ?? 30) * 1000 : 0,
    );
  }

  /** The record of the latest episode. Undefined where the server records nothing. */
  get trajectoryId(): string | undefined {
    return this.#session.trajectoryId;
  }

  async connect(): Promise<this> {
    await this.#session.connect();
    return this;
  }

  async reset(options: ResetOptions = {}): Promise<StepResult<Observation>> {
    return this.#parse(await this.#session.reset(options));
  }

  /** Starts an episode in the state after `step` of a trajectory; by default, after its last. */
  fork(trajectoryId: string, step?: number, labels?: Labels): Promise<StepResult<Observation>> {
    return this.reset({ fork_from: trajectoryId, fork_step: step, labels });
  }

  async step(action: Action): Promise<StepResult<Observation>> {
    return this.#parse(await this.#session.step(this.stepPayload(action)));
  }

  async state(): Promise<State & EpisodeState> {
    return this.parseState((await this.#session.state()) as Fields & EpisodeState);
  }

  close(): Promise<void> {
    return this.#session.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  protected stepPayload(action: Action): Fields {
    return action as Fields;
  }

  protected parseObservation(observation: Fields): Observation {
    return observation as Observation;
  }

  protected parseState(state: Fields & EpisodeState): State & EpisodeState {
    return state as State & EpisodeState;
  }

  #parse(result: StepResult): StepResult<Observation> {
    return { ...result, observation: this.parseObservation(result.observation) };
  }
}

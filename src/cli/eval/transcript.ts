import { Endpoint, type ClientOptions } from '../../client/endpoint.js';
import type { GenericEnvClient } from '../../client/index.js';
import { messageOf } from '../../protocol/errors.js';
import type { ModelCall, Trajectory } from '../../protocol/replies.js';

/** The model calls in the record of a client's episode, and their failure. */
export class Transcript {
  /** Why a call could not be kept, such as a failure of the store. The episode is scored all the same. */
  failure?: string;
  private readonly endpoint: Endpoint;
  private replica?: string;

  constructor(
    connection: ClientOptions,
    private readonly env: GenericEnvClient,
  ) {
    this.endpoint = new Endpoint(connection);
  }

  async add(call: Pick<ModelCall, 'request' | 'response' | 'error' | 'duration_ms'>): Promise<void> {
    await this.post('model_calls', call).catch((error: unknown) => (this.failure = messageOf(error)));
  }

  /** Ends the episode in an error. That is refused where the episode has ended, or its server is gone. */
  async fail(error: string): Promise<void> {
    await this.post('fail', { error }).catch(() => undefined);
  }

  async read(): Promise<ModelCall[]> {
    return (await this.endpoint.json<Trajectory>(`/trajectories/${this.env.trajectoryId}`)).model_calls;
  }

  private async post(route: string, body: object): Promise<void> {
    const { trajectoryId } = this.env;
    if (!trajectoryId) return;
    // A balancer finds the episode's server by the start of `session_id`.
    this.replica ??= (await this.env.state()).episode?.agent_token.split('.')[0];
    await this.endpoint.request(`/trajectories/${trajectoryId}/${route}?session_id=${this.replica}`, body);
  }
}

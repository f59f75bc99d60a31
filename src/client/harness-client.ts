import pLimit from 'p-limit';
import type { HarnessEvent } from '../protocol/wire.js';
import { Endpoint } from './endpoint.js';
import { GenericEnvClient, type GenericEnvClientOptions } from './generic-env-client.js';
import { HarnessChannel } from './harness-channel.js';

/** What one message to a harness came to. In production `reward` is null and `done` is false. */
export interface HarnessTurn {
  response: string;
  events: HarnessEvent[];
  reward: number | null;
  done: boolean;
}

/** Talks to an environment's agent: by `/ws` in simulation, and by `/harness` in production. */
export class HarnessClient extends GenericEnvClient {
  readonly #endpoint: Endpoint;
  #channel?: Promise<HarnessChannel>;
  readonly #inOrder = pLimit(1);

  /** `messageTimeoutS` defaults to 750 here, which is past a harness's start and a turn's default deadline. */
  constructor(options: GenericEnvClientOptions) {
    const patient = { ...options, messageTimeoutS: options.messageTimeoutS ?? 750 };
    super(patient);
    this.#endpoint = new Endpoint(patient);
  }

  override async connect(): Promise<this> {
    await (this.mode === 'production' ? this.#open() : super.connect());
    return this;
  }

  /** One turn. In production `onEvent` gets each event as it happens; in simulation, when the turn is over. */
  async send(message: string, onEvent?: (event: HarnessEvent) => void): Promise<HarnessTurn> {
    if (this.mode === 'simulation') {
      const { observation, metadata, reward, done } = await this.step({ message });
      const events = (metadata.turn_events ?? []) as HarnessEvent[];
      for (const event of events) onEvent?.(event);
      return { response: String(observation.response), events, reward, done };
    }
    const events: HarnessEvent[] = [];
    const last = await this.#inOrder(async () =>
      (await this.#open()).turn(message, (event) => {
        events.push(event);
        onEvent?.(event);
      }),
    );
    return { response: String(last.data.response), events, reward: null, done: false };
  }

  override async close(): Promise<void> {
    const channel = this.#channel?.catch(() => undefined);
    this.#channel = undefined;
    await Promise.all([(await channel)?.close(), super.close()]);
  }

  #open(): Promise<HarnessChannel> {
    return (this.#channel ??= HarnessChannel.open(this.#endpoint).catch((error: unknown) => {
      this.#channel = undefined;
      throw error;
    }));
  }
}

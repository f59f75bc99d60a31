import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { addRewards } from '../protocol/rewards.js';
import { isFields, type Fields, type ResetOptions, type StepResult } from '../protocol/wire.js';
import type { Endpoint } from './endpoint.js';
import { ConnectionError, ServerError } from './errors.js';
import { SocketChannel } from './socket-channel.js';

interface ForkNote {
  action: { metadata?: Fields } | null;
  reward: number | null;
}

const isTemporary = (error: unknown) =>
  error instanceof ConnectionError ||
  (error instanceof ServerError && error.data.shutting_down === true) ||
  (error instanceof ServerError && [502, 503, 504, 'CAPACITY_REACHED'].includes(error.code));

function toResult({ observation, reward, done, metadata }: Fields): StepResult {
  return { observation, reward, done, metadata: metadata ?? {} } as StepResult;
}

/** A trainer's requests on `/ws`, in order, across lost connections. */
export class TrainerSession {
  trajectoryId?: string;
  private channel?: SocketChannel;
  /** An episode was under way on a connection that is gone. */
  private lost = false;
  private started = false;
  /** The reset's options that place its episode in a run. */
  private notes: ResetOptions = {};
  private readonly inOrder = pLimit(1);

  /** With `resumeMs` above 0, a lost episode is forked from its record, with retries for that long. */
  constructor(
    private readonly endpoint: Endpoint,
    private readonly resumeMs: number,
  ) {}

  async connect(): Promise<void> {
    await this.inOrder(() => this.open());
  }

  reset(options: ResetOptions): Promise<StepResult> {
    // A reset or fork whose reply was lost may have been recorded. By this key, the run counts all attempts as one.
    const isInRun = this.resumeMs > 0 && isFields(options.labels) && options.labels.run !== undefined;
    const sent = isInRun ? { ...options, attempt_of: options.attempt_of ?? randomUUID() } : options;
    const attempt = async () => this.begin(await this.open(), sent);
    return this.inOrder(() =>
      this.patiently(attempt, this.resumeMs > 0).catch((error: unknown) => {
        // The episode before this reset is not the one to resume.
        if (this.resumeMs > 0 && isTemporary(error)) this.trajectoryId = undefined;
        throw error;
      }),
    );
  }

  step(action: Fields): Promise<StepResult> {
    // The tag is recorded, and so tells whether a step whose reply was lost had run.
    const tag = this.resumeMs > 0 ? randomUUID() : undefined;
    const sent = tag
      ? { ...action, metadata: { ...(action.metadata as Fields | undefined), request_id: tag } }
      : action;
    return this.inEpisode(async (channel, resumed) => {
      const { fork, ...metadata } = (resumed?.metadata ?? {}) as { fork?: ForkNote };
      if (resumed && fork && fork.action?.metadata?.request_id === tag) {
        // The reply to an action that made steps of its own has their rewards too.
        const inner = resumed.metadata.inner_reward;
        const reward = typeof inner === 'number' ? addRewards(inner, fork.reward ?? 0) : fork.reward;
        return { ...resumed, reward, metadata };
      }
      const result = toResult(await channel.request('step', sent));
      this.started ||= action.type !== 'list_tools';
      return result;
    });
  }

  state(): Promise<Fields> {
    return this.inEpisode((channel) => channel.request('state'));
  }

  close(): Promise<void> {
    return this.inOrder(async () => {
      await this.channel?.close();
      this.started = this.lost = false;
      this.channel = undefined;
    });
  }

  private inEpisode<T>(job: (channel: SocketChannel, resumed?: StepResult) => Promise<T>): Promise<T> {
    const source = () => (this.resumeMs > 0 && this.started ? this.trajectoryId : undefined);
    const attempt = async () => {
      const from = source();
      const channel = await this.open();
      if (!this.lost) return job(channel);
      if (!from)
        throw new ConnectionError(
          'The connection was lost, and its episode with it. Reset or fork to go on.',
        );
      return job(channel, await this.resume(channel, from));
    };
    return this.inOrder(() => this.patiently(attempt, source() !== undefined));
  }

  private async patiently<T>(attempt: () => Promise<T>, mayRetry: boolean): Promise<T> {
    for (let deadline: number | undefined; ; await sleep(200)) {
      try {
        return await attempt();
      } catch (error) {
        deadline ??= performance.now() + this.resumeMs;
        if (!mayRetry || !isTemporary(error) || performance.now() > deadline) throw error;
      }
    }
  }

  private async open(): Promise<SocketChannel> {
    if (this.channel?.isOpen) return this.channel;
    this.lost = this.started;
    return (this.channel = await SocketChannel.open(this.endpoint));
  }

  /** The episode stays in its run. Where the server took `labels` as something else, a fork refuses them. */
  private resume(channel: SocketChannel, fork_from: string): Promise<StepResult> {
    const { notes } = this;
    return this.begin(channel, { fork_from, ...notes }).catch((error: unknown) => {
      if (notes.labels === undefined || isTemporary(error)) throw error;
      return this.begin(channel, { fork_from });
    });
  }

  private async begin(channel: SocketChannel, options: ResetOptions): Promise<StepResult> {
    const result = toResult(await channel.request('reset', options));
    this.trajectoryId = (result.metadata.trajectory_id as string | null | undefined) ?? undefined;
    const { labels, attempt_of } = options;
    this.notes = { labels, attempt_of };
    this.started = true;
    this.lost = false;
    return result;
  }
}

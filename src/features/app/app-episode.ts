import { AsyncLocalStorage } from 'node:async_hooks';
import pLimit from 'p-limit';
import type { ResourceContext } from '../../authoring/hooks.js';
import { frames, outside, type Frame, type World } from '../../world/world.js';
import type { AppProcess } from './runtime/app-process.js';
import type { Deployment, Tenant } from './deployment.js';
import type { HttpReply, HttpRequest } from './routes/http-exchange.js';
import { MAX_POLLS, POLL_MS, type Moment } from './runtime/messages.js';
import { ChangeLog } from './change-log.js';
import type { SignIns } from './sign-ins.js';

/** Set while a function of `outbound` runs. A request of its own can't wait for the request that waits for it. */
const answering = new AsyncLocalStorage<true>();

/** One episode's use of a deployment. Its requests and its clock's moves take turns, and each ends when the application is quiet. */
export class AppEpisode implements Tenant {
  readonly log: ChangeLog;
  private wasRefused = false;
  /** The deployment has another once this episode is over. */
  private readonly process: AppProcess;
  private frame: Frame;
  /** By phase, so that a read or a new rubric shifts no tool's seed. */
  private readonly moments = new Map<string, number>();
  private nextJobMs = Infinity;
  private readonly inTurn = pLimit(1);

  constructor(
    readonly deployment: Deployment,
    private readonly world: World,
    private readonly context: ResourceContext,
    private readonly signIns: SignIns,
  ) {
    this.frame = { world, phase: 'build' };
    this.process = deployment.process;
    this.log = new ChangeLog(deployment.services);
    deployment.tenant = this;
    if (world.time)
      world.time.follower = (untilMs) => this.take(() => this.settling(() => this.advance(untilMs)));
  }

  get isQuiet(): boolean {
    return this.inTurn.activeCount + this.inTurn.pendingCount === 0;
  }

  send(request: HttpRequest): Promise<HttpReply> {
    const { caller } = frames.getStore() ?? {};
    const send = () => this.signIns.send(caller, request, this);
    return answering.getStore() ? send() : this.take(send);
  }

  /** One request as it is, inside a turn. */
  async exchange(request: HttpRequest): Promise<HttpReply> {
    const { process } = this;
    const moment = await this.nextMoment();
    const settle = async () => answering.getStore() ?? this.settling(() => process.peers.settle(moment));
    const reply = await process.request(moment, request).finally(settle);
    return reply.status >= 500 ? { ...reply, output: process.output } : reply;
  }

  uncounted<T>(job: () => Promise<T>): Promise<T> {
    return this.log.uncounted(job);
  }

  run<T>(job: () => T): T {
    return frames.run(this.frame, () => answering.run(true, job));
  }

  refused(): void {
    this.wasRefused = true;
  }

  lose(cause: string): void {
    this.context.lost(cause);
  }

  private take<T>(job: () => Promise<T>): Promise<T> {
    const frame = frames.getStore() ?? this.frame;
    return this.inTurn(async () => {
      try {
        return await frames.run((this.frame = frame), job);
      } finally {
        if (this.wasRefused && frame.tape) frame.tape.isToolError = true;
        this.wasRefused = false;
      }
    });
  }

  /** Waits for the application's own work. Where that outlasts the step, the policy is not to blame. */
  private settling(work: () => Promise<void>): Promise<void> {
    const limitS = this.world.timeoutS * 0.8;
    const late = `it did not become quiet within ${+limitS.toFixed(3)} s (OPENENV_STEP_TIMEOUT_S)`;
    const quiet = this.process.within(limitS, outside(work), late);
    return this.world.waitFor('the application to become quiet', quiet);
  }

  private async nextMoment(): Promise<Moment> {
    // What a tool has left behind must not reach a process or a database that now serves another episode.
    if (this.deployment.tenant !== this) throw new Error('App was used after its episode had ended.');
    const { phase } = this.frame;
    const count = (this.moments.get(phase) ?? 0) + 1;
    const [nowMs, seed] = [this.world.time?.nowMs, String(this.context.seed)];
    this.moments.set(phase, count);
    await this.deployment.services.setTime({ nowMs, seed });
    return { nowMs, seed: `${seed} ${phase} ${count}` };
  }

  /** Stops at each timer and delayed job on the way, so that each sees its own time. */
  private async advance(untilMs: number): Promise<void> {
    const time = this.world.time as NonNullable<World['time']>;
    const { peers } = this.process;
    const [jobs] = this.deployment.services.jobs;
    const moveTo = (atMs: number) => ((time.nowMs = Math.max(time.nowMs, atMs)), this.nextMoment());
    const runJobs = async (moment: Moment, isEnd: boolean) => {
      await jobs?.release(time.nowMs);
      await peers.fireParked(moment, isEnd);
      await jobs?.wakeWorkers();
      await peers.settle(moment);
      peers.hasUsedRedis = true;
    };
    let [hasStopped, polls] = [false, 0];
    for (; ; hasStopped = true) {
      if (jobs && peers.hasUsedRedis) {
        peers.hasUsedRedis = false;
        this.nextJobMs = await jobs.nextDueMs(time.nowMs + (polls < MAX_POLLS ? 0 : POLL_MS));
      }
      const { nextTimerMs } = peers;
      if (polls >= MAX_POLLS && nextTimerMs <= untilMs) await jobs?.release(nextTimerMs);
      if (Math.min(nextTimerMs, this.nextJobMs) > untilMs) break;
      if (nextTimerMs < this.nextJobMs) await peers.fireNext(await moveTo(nextTimerMs));
      else {
        if (this.nextJobMs - time.nowMs <= POLL_MS) polls++;
        await runJobs(await moveTo(this.nextJobMs), false);
      }
    }
    if (polls >= MAX_POLLS) await runJobs(await moveTo(untilMs), true);
    else if (hasStopped) await peers.fireParked(await moveTo(untilMs), true);
  }
}

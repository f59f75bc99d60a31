import { AsyncLocalStorage } from 'node:async_hooks';
import { Logger } from '@nestjs/common';
import pLimit from 'p-limit';
import type { Awaitable, ResourceContext } from '../../authoring/hooks.js';
import { ToolError } from '../../authoring/tool-error.js';
import type { Change } from '../../protocol/replies.js';
import type { Fields } from '../../protocol/wire.js';
import type { EpisodeTime } from '../../world/clock/episode-time.js';
import { frames, outside, type Frame, type World } from '../../world/world.js';
import { ChangeLog } from './change-log.js';
import type { Deployment, Tenant } from './deployment.js';
import type { HttpReply, HttpRequest } from './routes/http-exchange.js';
import type { Application } from './runtime/application.js';
import type { Fault } from './runtime/exits.js';
import type { SignIns } from './sign-ins.js';

/** The share of a step's deadline that the application has to become quiet, so that the step can still be scored. */
const SETTLING_SHARE = 0.8;
const MAX_HELD_OUTPUTS = 1000;

/** Set by a function of `outbound`. While that runs, its own requests can't wait for the request that waits for it. */
const answering = new AsyncLocalStorage<{ isRunning: boolean }>();

/** Whether a call is part of the policy's step, and not of a score or a read. */
const isActing = ({ phase }: Frame) => phase === 'act' || phase === 'tick';

/** One episode's use of a deployment. Its requests and its clock's moves take turns, and each ends when the application is quiet. */
export class AppEpisode implements Tenant {
  private readonly log: ChangeLog;
  private readonly inTurn = pLimit(1);
  /** The deployment may replace its application after this episode. */
  private application: Application;
  private frame: Frame;
  /** By phase, so that a read or a new rubric shifts no tool's seed. */
  private readonly streams = new Map<string, number>();
  private wasRefused = false;
  private isReset = false;
  /** Set once the policy's actions have stopped the application. It resolves when the changes stand still. */
  private ending?: { reason: 'crashed' | 'timeout'; changes: Promise<Change[]> };
  /** What the application has written before the episode had a trajectory to name. */
  private readonly heldOutput: [command: string, text: string][] = [];

  constructor(
    readonly deployment: Deployment,
    private readonly world: World,
    private readonly context: ResourceContext,
    private readonly signIns: SignIns,
  ) {
    const { time } = world;
    this.frame = { world, phase: 'build' };
    this.application = deployment.application;
    this.log = new ChangeLog(deployment.services);
    deployment.tenant = this;
    this.application.time.reseed(String(context.seed), 'open');
    if (time) time.follower = (untilMs) => this.take(() => this.follow(time, untilMs));
  }

  send(request: HttpRequest): Promise<HttpReply> {
    const { caller } = frames.getStore() ?? {};
    const send = () => this.signIns.send(caller, request, this);
    if (answering.getStore()?.isRunning) return send();
    return this.take(async () => {
      if (this.ending) await this.revive();
      await this.catchUp();
      return send();
    });
  }

  /** One request as it is, inside a turn. */
  async exchange(request: HttpRequest): Promise<HttpReply> {
    const { application } = this;
    const isCallback = answering.getStore()?.isRunning;
    this.nextStream();
    const endStep = async () => isCallback || this.settling(() => application.scheduler.endStep());
    const reply = await outside(() => application.request(request, { isCallback })).finally(endStep);
    return reply.status >= 500 ? { ...reply, output: application.output } : reply;
  }

  uncounted<T>(job: () => Promise<T>): Promise<T> {
    return this.ending ? job() : this.log.uncounted(job);
  }

  async baseline(): Promise<void> {
    await this.take(() => this.catchUp());
    await this.log.baseline();
    this.isReset = true;
  }

  skipKeys(): Promise<void> {
    return this.deployment.services.skipKeys();
  }

  async changes(): Promise<Change[]> {
    // A tool may have left a request behind, which a score doesn't wait for.
    if (!this.ending && this.isQuiet)
      await this.take(() => this.catchUp()).catch((error: unknown) => this.unlessEnded(error));
    return this.ending ? structuredClone(await this.ending.changes) : this.log.changes();
  }

  /** Tells whether the application was left in a state from which it can be put back. */
  async close(): Promise<boolean> {
    this.releaseOutput();
    this.log.close();
    this.deployment.tenant = undefined;
    const isAtRest = this.isQuiet && !this.ending;
    await this.ending?.changes.catch(() => undefined);
    return isAtRest;
  }

  record(table: string, row: Fields): void {
    this.log.record(table, row);
  }

  async run<T>(job: () => Awaitable<T>): Promise<T> {
    const call = { isRunning: true };
    try {
      return await frames.run(this.frame, () => answering.run(call, job));
    } finally {
      call.isRunning = false;
    }
  }

  refused(): void {
    this.wasRefused = true;
  }

  lose(cause: string | Error): void {
    this.context.lost(cause);
  }

  onOutput(command: string, text: string): void {
    if (!this.deployment.blueprint.logOutput) return;
    this.heldOutput.push([command, text]);
    if (this.isReset || this.heldOutput.length >= MAX_HELD_OUTPUTS) this.releaseOutput();
  }

  /** Only what happens after the reset, and for the first time, can be the policy's doing. */
  onFault({ kind, cause }: Fault): void {
    const { deployment, world } = this;
    const blamed = kind === 'timeout' && deployment.waits.blame(world.timeoutS * 1000);
    if (blamed) return this.lose(`the step passed its deadline while it waited for ${blamed}`);
    if (kind === 'lost' || !this.isReset || this.ending) return this.lose(cause);
    const changes = outside(() => deployment.halt().then(() => this.log.changes()));
    changes.catch(() => undefined);
    this.ending = { reason: kind, changes };
    this.markStep();
    if (!this.frame.call?.signal.aborted)
      new Logger('app').warn({ ...this.logContext, msg: `The episode ends as ${kind}, since ${cause}` });
  }

  private get isQuiet(): boolean {
    return this.inTurn.activeCount + this.inTurn.pendingCount === 0;
  }

  private get logContext(): Fields | undefined {
    return this.frame.call?.episode?.logContext();
  }

  private take<T>(job: () => Promise<T>): Promise<T> {
    const frame = frames.getStore() ?? this.frame;
    return this.inTurn(async () => {
      // What a tool has left behind must not reach a process or a database that now serves another episode.
      if (this.deployment.tenant !== this) throw new Error('App was used after its episode had ended.');
      if (frame.call !== this.frame.call) this.deployment.waits.beginStep();
      // The reset's baseline has a frame with no call.
      this.frame = { ...frame, call: frame.call ?? this.frame.call };
      if (this.isReset) this.releaseOutput();
      // A call that is given up must not go on changing what is about to be scored.
      const giveUp = () =>
        this.application.stop({ kind: 'timeout', cause: 'its call was given up before it was quiet' });
      const signal = isActing(frame) ? frame.call?.signal : undefined;
      signal?.addEventListener('abort', giveUp);
      try {
        return await frames.run(frame, job);
      } catch (error) {
        throw this.ending && this.application.fault && isActing(frame) ? this.endingError() : error;
      } finally {
        signal?.removeEventListener('abort', giveUp);
        this.markStep();
        this.world.noteTime(this.application.time.nowMs);
      }
    });
  }

  private markStep(): void {
    const { effectLog, call } = this.frame;
    if (effectLog && (this.wasRefused || this.ending?.reason === 'crashed')) effectLog.isToolError = true;
    // A call that was given up has its own reason.
    if (effectLog && this.ending && !(call?.signal.aborted && this.frame.phase === 'act'))
      effectLog.endReason = this.ending.reason;
    this.wasRefused = false;
  }

  private endingError(): ToolError {
    return new ToolError(
      this.ending?.reason === 'crashed'
        ? 'The application has crashed.'
        : 'The application did not finish its work in time.',
    );
  }

  private unlessEnded(error: unknown): void {
    if (!this.ending) throw error;
  }

  /** A score may need to ask the application, which must not let a policy escape its reward by crashing it. */
  private async revive(): Promise<void> {
    if (isActing(this.frame)) throw this.endingError();
    if (!this.application.fault) return;
    await this.ending?.changes;
    await outside(() => this.deployment.restart());
    this.application = this.deployment.application;
    this.signIns.forget();
  }

  /** Waits for the application's own work, within the step's deadline. */
  private settling(work: () => Promise<void>): Promise<void> {
    const { application } = this;
    const limitS = this.world.timeoutS * SETTLING_SHARE;
    const cause = `it did not become quiet within ${+limitS.toFixed(3)} s (OPENENV_STEP_TIMEOUT_S)`;
    const timer = setTimeout(() => application.stop({ kind: 'timeout', cause }), limitS * 1000);
    return application.orFail(outside(work)).finally(() => clearTimeout(timer));
  }

  private async catchUp(): Promise<void> {
    if (!this.world.time) await this.settling(() => this.application.scheduler.catchUp());
  }

  /** A crash on the way doesn't fail the clock's move. The step goes on to be scored. */
  private async follow(time: EpisodeTime, untilMs: number): Promise<void> {
    if (this.ending) return;
    const { scheduler, time: own } = this.application;
    // Work behind short timers takes time. Where that is more than the clock's step, the clock has to follow.
    time.nowMs = own.nowMs > untilMs ? own.nowMs : time.nowMs;
    const onStop = (atMs: number) => {
      time.nowMs = Math.max(time.nowMs, atMs);
      this.nextStream();
    };
    await this.settling(() => scheduler.advance(untilMs, onStop)).catch((error: unknown) =>
      this.unlessEnded(error),
    );
  }

  private nextStream(): void {
    const { phase } = this.frame;
    const count = (this.streams.get(phase) ?? 0) + 1;
    this.streams.set(phase, count);
    this.application.time.reseed(String(this.context.seed), `${phase} ${count}`);
  }

  private releaseOutput(): void {
    for (const [command, text] of this.heldOutput.splice(0))
      this.deployment.blueprint.logOutput?.(command, text, this.logContext);
  }
}

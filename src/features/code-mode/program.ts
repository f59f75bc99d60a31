import { LIMITS } from './limits.js';
import type { Answer, Pause, Source } from './messages.js';
import { LONG, SHORT, type CodeThread, type Lane } from './threads.js';

type Called = Extract<Pause, { type: 'call' }>;
type Outgrown = Extract<Pause, { type: 'over' }>;
export type Progress = Exclude<Pause, Outgrown>;

let lastId = 0;

/**
 * One run of some code. If it outgrows the short lane it starts again in the long one, and is given the answers
 * that it has had. Nothing else decides what it does, so it comes to the same point and no call is made twice.
 */
export class Program {
  log = '';
  /** True while its lane has no place for it. */
  isWaiting = false;
  private readonly id = ++lastId;
  private readonly history: { call: Called; answer: Answer }[] = [];
  private lane = SHORT;
  private thread?: CodeThread;
  private leave?: () => void;
  private call?: Called;
  private usedMs = 0;
  private heldLength = 0;
  private isClosed = false;

  constructor(private readonly source: Source) {}

  /** Runs the code to its next call or its end. `answer` is for its last call. */
  async next(answer?: Answer): Promise<Progress> {
    if (answer) this.history.push({ call: this.call as Called, answer });
    this.heldLength += answer?.data?.length ?? 0;
    if (this.heldLength > LIMITS.memoryMb * 2 ** 20)
      return failed(`The results of the code's calls passed the limit of ${LIMITS.memoryMb} MB in all.`);
    let pause = await (answer ? this.advance(answer) : this.begin(SHORT));
    if (pause.type === 'over' && this.lane === SHORT) pause = await this.begin(LONG);
    if (pause.type === 'call') this.call = pause;
    if (pause.type !== 'over') return pause;
    const limit =
      pause.limit === 'time' ? `${LIMITS.computeS} s of running` : `${LIMITS.memoryMb} MB of memory`;
    return failed(`The code passed its limit of ${limit}.`);
  }

  close(): void {
    this.isClosed = true;
    this.leave?.();
  }

  private async begin(lane: Lane): Promise<Pause> {
    await this.enter(lane);
    let pause = await this.advance();
    for (const { call, answer } of this.history) {
      if (pause.type === 'over') break;
      if (pause.type !== 'call' || pause.name !== call.name || pause.args !== call.args)
        return failed('The code ran long and was started again, but did not repeat its earlier calls.');
      pause = await this.advance(answer);
    }
    return pause;
  }

  private enter(lane: Lane): Promise<void> {
    this.leave?.();
    this.lane = lane;
    this.usedMs = 0;
    this.isWaiting = true;
    return new Promise((entered, reject) => {
      const stay = async () => {
        if (this.isClosed) return;
        const thread = (this.thread = lane.enter());
        this.isWaiting = false;
        entered();
        await new Promise<void>((resolve) => (this.leave = resolve));
        await lane.leave(thread, this.id);
      };
      lane.places(stay).catch(reject);
    });
  }

  private async advance(answer?: Answer): Promise<Pause> {
    if (this.isClosed) return failed('The code was stopped.');
    const { sliceMs, memoryMb } = this.lane;
    const ms = Math.min(sliceMs, LIMITS.computeS * 1000 - this.usedMs);
    const advance = answer ? { ms, answer } : { ms, source: this.source, memoryMb };
    const advanced = await (this.thread as CodeThread).ask({ id: this.id, advance });
    this.usedMs += advanced.ms;
    // A second start logs the same lines again.
    if (advanced.log.length > this.log.length) this.log = advanced.log;
    return advanced.pause;
  }
}

function failed(message: string): Progress {
  return { type: 'failed', message };
}

import { followDates } from '../../../world/clock/dates.js';
import { timeOf, type Moment } from '../runtime/messages.js';
import { real } from './real.js';

/** Not 0, which caches take for an entry that has no start. */
const FIRST_UPTIME_MS = 1000;
/** A loop that waits for `performance.now` to move would never end on a clock. So after this many reads, it creeps. */
const READS_BEFORE_CREEP = 100_000;
const CREEP_MS = 0.001;

/** Makes `Date`, `performance.now`, `process.hrtime` and `process.uptime` follow the moment that `current` gives. */
export function followTime(current: () => Moment): void {
  Date.now = () => timeOf(current(), real.dateNow);
  followDates();

  let counted = { moment: current(), reads: 0 };
  let creptMs = 0;
  const uptimeMs = () => {
    const moment = current();
    if (moment.startMs === undefined) return real.performanceNow() + moment.uptimeMs;
    if (counted.moment !== moment) counted = { moment, reads: 0 };
    if (++counted.reads > READS_BEFORE_CREEP) creptMs += CREEP_MS;
    return FIRST_UPTIME_MS + moment.uptimeMs + creptMs;
  };
  const bigint = () => BigInt(Math.round(uptimeMs() * 1e6));
  const hrtime = ([seconds, nanoseconds]: [number, number] = [0, 0]): [number, number] => {
    const passed = bigint() - BigInt(seconds) * 1_000_000_000n - BigInt(nanoseconds);
    return [Number(passed / 1_000_000_000n), Number(passed % 1_000_000_000n)];
  };
  performance.now = uptimeMs;
  process.hrtime = Object.assign(hrtime, { bigint });
  process.uptime = () => uptimeMs() / 1000;
}

// Runs in each Node process of an episode's application, before the application's first import.
import { syncBuiltinESMExports } from 'node:module';
import { Socket } from 'node:net';
import { basename } from 'node:path';
import { isMainThread } from 'node:worker_threads';
import { followDates } from '../../../world/clock/dates.js';
import type { Moment, Notice, PreloadPlan, Report } from '../runtime/messages.js';
import { answerCommands, type Handlers } from '../runtime/process-channel.js';
import { Activity } from './activity.js';
import { Listeners } from './listeners.js';
import { guardNetwork } from './network.js';
import { seedRandomness } from './random.js';
import { connectDirectly } from './real.js';
import { takeOverTimers } from './timer-functions.js';
import { EpisodeTimers } from './timers.js';

export function preload(plan: PreloadPlan): void {
  const activity = new Activity(plan.settleMs);
  const socket = new Socket();
  let notify: ((notice: Notice) => void) | undefined;
  const tell = (notice: Notice, commands?: Handlers) =>
    // Only now does it have a handle. An earlier `unref` would wait for the connection, and so undo a later `ref`.
    (notify ??= answerCommands(connectDirectly(socket, plan.control).unref(), commands))(notice);

  socket.on('close', () => listeners.isServing && process.exit(1));
  const listeners = new Listeners(plan, (isMain) => {
    // In place of the listener, which would have kept the process alive.
    if (isMainThread) socket.ref();
    if (isMain) tell({ type: 'listening' });
  });
  guardNetwork(plan, activity, listeners, (destination) => tell({ type: 'refused', destination }));
  if (isMainThread) tell({ type: 'joined' }, commandsOf(plan, activity, listeners));
  syncBuiltinESMExports();
}

function commandsOf({ startMs }: PreloadPlan, activity: Activity, listeners: Listeners): Handlers {
  const timers = new EpisodeTimers(activity, startMs);
  const reseed = seedRandomness('start-up');
  activity.useOneThread();
  takeOverTimers(timers, activity);
  if (startMs !== undefined) {
    Date.now = () => timers.nowMs;
    followDates();
  }

  const enter = ({ nowMs, seed }: Moment) => {
    timers.nowMs = nowMs ?? 0;
    // Or a worker process would make the very ids that the serving process makes.
    reseed(listeners.isServing ? seed : `${seed} ${basename(process.argv[1] ?? '')}`);
  };
  const settle = async (): Promise<Report> => {
    const seen = await activity.quiet();
    timers.endFiring();
    return { ...seen, nextTimerMs: timers.next()?.dueMs };
  };
  return {
    request(moment, request) {
      enter(moment);
      return timers.inRealTime(() => listeners.request(request));
    },
    settle(moment) {
      enter(moment);
      timers.endStartUp();
      return settle();
    },
    fireNext(moment) {
      enter(moment);
      timers.fire(timers.next());
      return settle();
    },
    async fireParked(moment, isEnd) {
      enter(moment);
      for (const timer of timers.parkedAndDue()) {
        timers.fire(timer);
        await activity.quiet({ keepsCounts: true });
      }
      if (isEnd) timers.endAdvance();
      return settle();
    },
    rewind(moment) {
      enter(moment);
      return timers.rewind() && activity.transactions.size === 0;
    },
  };
}

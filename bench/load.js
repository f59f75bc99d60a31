// The ways of loading a server.
import { setTimeout as sleep } from 'node:timers/promises';

export const { BENCH_ROUNDS = 5, BENCH_SECONDS = 2 } = process.env;

export const quantile = (values, share) =>
  Float64Array.from(values).sort()[Math.floor((values.length - 1) * share)];
export const median = (values) => quantile(values, 0.5);

export async function openMany(count, open) {
  const sessions = [];
  while (sessions.length < count)
    sessions.push(
      ...(await Promise.all(Array.from({ length: Math.min(50, count - sessions.length) }, open))),
    );
  return sessions;
}

/** One round in which each session sends again as soon as it has its reply. */
export async function closedLoop(server, sessions, seconds = BENCH_SECONDS) {
  const latencies = [];
  const [cpu, start] = [server.cpu(), performance.now()];
  await Promise.all(
    sessions.map(async (work) => {
      for (let now = performance.now(); now < start + seconds * 1000;) {
        await work();
        latencies.push(-now + (now = performance.now()));
      }
    }),
  );
  const { length } = latencies;
  return {
    cpuUs: (server.cpu() - cpu) / length,
    perSecond: (length * 1000) / (performance.now() - start),
    p99Ms: quantile(latencies, 0.99),
    count: length,
  };
}

/** Until V8 has optimised the path: 20,000 units of work, or six seconds for a slow server. */
export async function warmUp(server, sessions) {
  for (let [count, seconds] = [0, 0]; seconds < 2 || (count < 20_000 && seconds < 6); seconds++)
    count += (await closedLoop(server, sessions, 1)).count;
}

/** Each session steps once a second. Latency counts from when a step was due, so a stall hides nothing. */
export async function onceASecond(server, sessions, seconds) {
  const latencies = [];
  let errors = 0;
  const [cpu, start] = [server.cpu(), performance.now()];
  const dueAt = (turn) => start + (turn * 1000) / sessions.length;
  const last = sessions.map(() => Promise.resolve());
  for (let turn = 0; turn < sessions.length * seconds; await sleep(1)) {
    for (; turn < sessions.length * seconds && dueAt(turn) <= performance.now(); turn++) {
      const [index, due] = [turn % sessions.length, dueAt(turn)];
      last[index] = last[index].then(sessions[index]).then(
        () => latencies.push(performance.now() - due),
        () => errors++,
      );
    }
  }
  await Promise.all(last);
  return { cpuUs: (server.cpu() - cpu) / latencies.length, p99Ms: quantile(latencies, 0.99), errors };
}

/** The resident memory that each of `count` sessions adds, after one step each. */
export async function memoryOfSessions(server, count, open) {
  const openAndStep = async () => (await open(server))();
  await openMany(200, openAndStep);
  await server.collectGarbage();
  const before = server.rss();
  await openMany(count, openAndStep);
  await server.collectGarbage();
  return (server.rss() - before) / count / 1000;
}

import { fork } from 'node:child_process';
import { findingsOf, type Finding } from '../../proofs/check/findings.js';
import { StartupError } from '../../protocol/errors.js';
import { firstFew } from '../../protocol/text.js';
import { EXIT, Interrupted, onInterrupt, report, type JsonFlag } from '../output.js';
import type { CheckOptions, Job } from '../../proofs/check/plan.js';

const MAX_SHOWN = 10;

export default async function check(
  environment: string | undefined,
  { json, ...options }: CheckOptions & JsonFlag,
) {
  const { name, played, findings } = await findingsOf(environment, options, probe);
  const ok = findings.every(({ status }) => status !== 'fail');
  const steps = played.reduce((sum, { actions }) => sum + actions.length, 0);
  const lines = [`${name}: ${played.length} episodes, ${steps} steps`, ...findings.flatMap(describe)];
  report({ json }, { environment: name, ok, episodes: played.length, steps, findings }, lines, ok);
}

function describe({ check, status, summary, details }: Finding): string[] {
  const isQuiet = status === 'pass' && ['modes', 'exceptions', 'coverage'].includes(check);
  return [
    `${status.toUpperCase().padEnd(8)}${check}: ${summary}${isQuiet ? ': none' : ''}`,
    ...firstFew(details, MAX_SHOWN, ', which --json lists').map((detail) => `          ${detail}`),
  ];
}

function probe<Result>(job: Job): Promise<Result> {
  // What the author's code prints goes to standard error, clear of the report.
  const child = fork(new URL('./probe.js', import.meta.url), { stdio: ['ignore', 2, 2, 'ipc'] });
  child.send(job);
  const forget = onInterrupt(() => child.kill());
  return new Promise<Result>((resolve, reject) => {
    let reply: { result: Result; error?: string } | undefined;
    child.on('message', (message: typeof reply) => (reply = message)).on('error', reject);
    child.on('close', (code, signal) => {
      if (process.exitCode === EXIT.interrupted) reject(new Interrupted());
      else if (reply && !reply.error) resolve(reply.result);
      else reject(new StartupError(reply?.error ?? `The environment ended its process (${code ?? signal}).`));
    });
  }).finally(forget);
}

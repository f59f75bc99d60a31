import { setMaxListeners } from 'node:events';
import { SingleBar } from 'cli-progress';
import pLimit from 'p-limit';
import { reaches } from '../../protocol/rewards.js';
import { MAX_LABEL_LENGTH } from '../../protocol/labels.js';
import type { ResetOptions } from '../../protocol/wire.js';
import { onInterrupt, report } from '../output.js';
import { HarnessPlayer } from './harness-player.js';
import { ModelPlayer } from './model-player.js';
import type { EvalOptions, Trial } from './options.js';
import { play, type Player } from './play.js';
import { Results } from './results.js';
import { summarise } from './statistics.js';
import { connect, describeTarget, type Target } from './target.js';

const NO_TOOL_CALL =
  "No episode made a tool call. Check that the model's chat template has tools, and that the engine's tool-call parser is on.";

const upTo = (length: number) => Array.from({ length }, (_, index) => index);

export default async function evaluate(environment: string | undefined, options: EvalOptions): Promise<void> {
  const { connection, close } = await connect(environment, options);
  try {
    const target = await describeTarget(connection, options);
    const player = target.harness
      ? new HarnessPlayer(target.harness, options)
      : new ModelPlayer(target, options);
    const { model, seed, maxTurns, replyTool, system, temperature, maxTokens, trials } = options;
    const { name, version, split, indices } = target;
    const file = options.out ?? `.openenv/eval-${new Date().toISOString().replace(/[:.]/g, '-')}.jsonl`;
    const run = {
      environment: name,
      version,
      split,
      model,
      harness: target.harness,
      seed,
      max_turns: maxTurns,
      reply_tool: replyTool,
      system,
      temperature,
      max_tokens: maxTokens,
      label: options.run,
    };
    const results = new Results(file, run, target.digests);
    await playAll(player, results, target, options);
    const byTask = indices.map((index) => upTo(trials).flatMap((trial) => results.get(index, trial) ?? []));
    await print(target, options, byTask, file);
  } finally {
    await close();
  }
}

/** In a run, a trial that is played again replaces its earlier attempt, as its line does in the results. */
function resetOf(
  { seed, run, model, temperature, maxTokens, maxTurns }: EvalOptions,
  index: number,
  attempt_of: string,
): ResetOptions {
  if (run === undefined) return { seed: seed + index };
  const labels = {
    run,
    group: String(index),
    model: model.slice(-MAX_LABEL_LENGTH),
    temperature: temperature?.toString(),
    max_tokens: maxTokens?.toString(),
    max_turns: String(maxTurns),
  };
  return { seed: seed + index, labels, attempt_of };
}

/** Plays what has no reward yet, until a signal stops it. */
async function playAll(player: Player, results: Results, target: Target, options: EvalOptions) {
  const { trials } = options;
  const all = upTo(trials).flatMap((trial) => target.indices.map((index) => ({ index, trial })));
  const left = all.filter(({ index, trial }) => results.get(index, trial)?.reward === undefined);
  const { episodes, bound } = target.capacity;
  // A reset past the capacity would fail, and its trial would count as broken.
  const concurrency = Math.min(options.concurrency, episodes);
  if (concurrency < Math.min(options.concurrency, left.length))
    process.stderr.write(
      `Playing ${episodes} at once, which is the server's capacity. Raise ${bound} for more.\n`,
    );
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  onInterrupt(() => stop.abort());
  const bar = new SingleBar({
    format: '{bar} {value}/{total} episodes, {errors} errors, {eta_formatted} left',
    linewrap: true,
  });
  let errors = 0;
  bar.start(all.length, all.length - left.length, { errors });
  try {
    await pLimit(concurrency).map(left, async ({ index, trial }) => {
      if (stop.signal.aborted) return;
      const reset = resetOf(options, index, `${results.id}/${index}/${trial}`);
      const result = await play(player, target, { index, trial, reset }, stop.signal);
      if (result.reward === undefined && stop.signal.aborted) return;
      results.add(result);
      if (result.reward === undefined) errors++;
      bar.increment({ errors });
    });
  } finally {
    stop.abort();
    bar.stop();
  }
}

async function print(
  { name, split, indices: { length: tasks }, harness }: Target,
  options: EvalOptions,
  byTask: Trial[][],
  file: string,
): Promise<void> {
  const { model, trials, pass } = options;
  const rewards = byTask.map((each) => each.flatMap(({ reward }) => reward ?? []));
  const statistics = await summarise(rewards, pass);
  const broken = byTask.flat().filter(({ reward }) => reward === undefined);
  const passed = rewards.flat().filter((reward) => reaches(reward, pass)).length;
  const failed = rewards.flat().length - passed;
  const count = (has: (trial: Trial) => unknown) => byTask.flat().filter(has).length;
  const counts = {
    passed,
    failed,
    errors: broken.length,
    not_played: tasks * trials - passed - failed - broken.length,
    out_of_context: count(({ out_of_context }) => out_of_context),
    cut_short: count(({ cut_short }) => cut_short),
    timeouts: count(({ timed_out }) => timed_out),
    without_tool_calls: count(({ reward, tool_calls }) => reward !== undefined && tool_calls === 0),
    tool_errors: byTask.flat().reduce((sum, { tool_errors = 0 }) => sum + tool_errors, 0),
  };
  const cautions = [
    [counts.out_of_context, 'ran out of context, and were finished and scored'],
    [counts.timeouts, 'passed a deadline, and were scored as they stood'],
    [counts.cut_short, 'had a reply cut short; see --max-tokens'],
    [
      count(({ tool_errors }) => tool_errors),
      `met ${counts.tool_errors} unexpected tool errors, so their rewards may not be the model's doing`,
    ],
    [
      count(({ not_recorded }) => not_recorded),
      'lack model calls in their record; see not_recorded in the results',
    ],
  ] as const;
  const warnings = passed + failed > 0 && counts.without_tool_calls === passed + failed ? [NO_TOOL_CALL] : [];
  const complete = counts.errors + counts.not_played === 0;

  const figure = (value: number | null) => value?.toFixed(3) ?? 'none';
  const interval = statistics.interval_95
    ? ` (95% interval ${statistics.interval_95.map(figure).join(' to ')})`
    : '';
  const lines = [
    `${model}${harness ? ` in ${harness}` : ''} on ${name}${split ? ` ${split}` : ''}: ${tasks} tasks × ${trials} trials`,
    `  mean reward  ${figure(statistics.mean_reward)}${interval}`,
    ...Object.entries(statistics.pass_hat_k).map(([k, value]) => {
      const covered = statistics.pass_hat_k_tasks[k];
      return `  ${`pass^${k}`.padEnd(12)} ${figure(value)} over ${covered} ${covered === 1 ? 'task' : 'tasks'}`;
    }),
    `  episodes     ${passed} passed, ${failed} failed, ${counts.errors} errors, ${counts.not_played} not played`,
    ...cautions
      .filter(([episodes]) => episodes > 0)
      .map(([episodes, what]) => `  caution      ${episodes} episodes ${what}`),
    ...warnings.map((warning) => `  warning      ${warning}`),
    ...[...new Set(broken.map(({ error }) => `  error        ${error}`))].slice(0, 3),
    `  results      ${file}`,
    ...(complete ? [] : [`To play the rest, run it again with --out ${file}`]),
  ];
  report(
    options,
    {
      environment: name,
      split,
      model,
      harness,
      tasks,
      trials,
      ...statistics,
      ...counts,
      warnings,
      results: file,
    },
    lines,
    complete,
  );
}

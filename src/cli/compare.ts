import { toJson } from '../protocol/json.js';
import type { Comparison, MovedTask, PairedDifference, UnpairedTask } from '../protocol/runs.js';
import { Runs } from '../trajectories/runs/runs.js';
import { report, type JsonFlag } from './output.js';
import { settingsWithStore } from './stored.js';

const SHOWN = 10;

interface Flags extends JsonFlag {
  by?: string;
  split?: string;
  store?: string;
}

export default async function compare(
  a: string,
  b: string,
  { by, split, store, json }: Flags,
): Promise<void> {
  const [, url] = await settingsWithStore(store);
  const runs = new Runs(url);
  const result = await runs.compare(a, b, { split }, by).finally(() => runs.onApplicationShutdown());
  report({ json }, result, describe(result, by), result.paired > 0);
}

function describe(result: Comparison, by?: string): string[] {
  const { a, b, paired, better, worse, only_a, only_b, warnings, winner, tool_errors_a, tool_errors_b } =
    result;
  const named = ({ task, changed, broken }: UnpairedTask) =>
    changed ? `${task} (changed)` : broken ? `${task} (broken in the other)` : task;
  const moved = (task: MovedTask) => `${task.task} (${task.a.toFixed(2)} to ${task.b.toFixed(2)})`;
  const listed = (title: string, tasks: string[]) =>
    tasks.length === 0
      ? []
      : [
          `  ${title}: ${tasks.length}: ${tasks.slice(0, SHOWN).join(', ')}${tasks.length > SHOWN ? ', and more with --json' : ''}`,
        ];
  return [
    paired > 0
      ? `From ${a} to ${b}: ${describeDifference(result)}`
      : `${a} and ${b} have no scored task in common.`,
    ...(result.by ?? []).map((group) => `  ${by} ${toJson(group.value)}: ${describeDifference(group)}`),
    ...listed('better', better.map(moved)),
    ...listed('worse', worse.map(moved)),
    ...listed(`scored only in ${a}`, only_a.map(named)),
    ...listed(`scored only in ${b}`, only_b.map(named)),
    ...(tool_errors_a + tool_errors_b > 0
      ? [`  tool errors: ${tool_errors_a} in ${a}, ${tool_errors_b} in ${b}`]
      : []),
    ...warnings.map((warning) => `Warning: ${warning}`),
    winner
      ? `${result[winner]} is better.`
      : warnings.length > 0
        ? 'No winner is named.'
        : 'No clear difference.',
  ];
}

function describeDifference({ mean_a, mean_b, difference, interval, paired }: PairedDifference): string {
  const signed = (value: number | null) => `${value !== null && value > 0 ? '+' : ''}${value?.toFixed(3)}`;
  const range = interval ? ` (95% interval ${interval.map(signed).join(' to ')})` : '';
  return `${mean_a?.toFixed(3)} to ${mean_b?.toFixed(3)}, ${signed(difference)}${range}, over ${paired} ${paired === 1 ? 'task' : 'tasks'}`;
}

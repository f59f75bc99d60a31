import type { Comparison, Mismatch } from './compare.js';
import { SIGN_IN_ADVICE } from './sign-in-failure.js';

const EXAMPLES_A_TOOL = 10;
const SIGN_IN_EXAMPLES = 10;
const COLUMNS = ['calls', 'same', 'same_shape', 'different', 'skipped'] as const;

type Counts = Record<(typeof COLUMNS)[number], number>;

export interface Place {
  trajectory_id: string;
  step: number;
  /** Simulation lacks whatever the skipped call changed, which may be the cause. */
  after_skipped?: true;
}

/** The first call with this mismatch, and how many had it. */
type Example = Mismatch & Place & { tool: string; calls: number };

interface FailedSignIns {
  trajectories: number;
  examples: { cause: string; trajectory_id: string }[];
}

/** Counts by tool, and a bounded number of examples. */
export class Findings {
  private readonly tools = new Map<string, { counts: Counts; examples: Map<string, Example> }>();
  private readonly signIns: FailedSignIns = { trajectories: 0, examples: [] };

  get ok(): boolean {
    return this.total('different') === 0 && this.signIns.trajectories === 0;
  }

  /** A call with no comparison was skipped. */
  add(tool: string, place: Place, comparison?: Comparison): void {
    const entry = this.tools.get(tool) ?? {
      counts: { calls: 0, same: 0, same_shape: 0, different: 0, skipped: 0 },
      examples: new Map<string, Example>(),
    };
    this.tools.set(tool, entry);
    const { counts, examples } = entry;
    counts.calls++;
    counts[comparison?.verdict ?? 'skipped']++;
    for (const [key, mismatch] of new Map(
      comparison?.mismatches.map((each) => [JSON.stringify(each), each]),
    )) {
      const known = examples.get(key);
      if (known) known.calls++;
      else if (examples.size < EXAMPLES_A_TOOL) examples.set(key, { tool, ...mismatch, calls: 1, ...place });
    }
  }

  addFailedSignIn(cause: string, trajectory_id: string): void {
    const { examples } = this.signIns;
    this.signIns.trajectories++;
    if (examples.length < SIGN_IN_EXAMPLES && !examples.some((each) => each.cause === cause))
      examples.push({ cause, trajectory_id });
  }

  total(column: keyof Counts): number {
    return [...this.tools.values()].reduce((sum, { counts }) => sum + counts[column], 0);
  }

  summary(): { tools: Record<string, Counts>; examples: Example[]; failed_sign_ins?: FailedSignIns } {
    const sorted = [...this.tools].sort(([a], [b]) => (a < b ? -1 : 1));
    return {
      tools: Object.fromEntries(sorted.map(([name, { counts }]) => [name, counts])),
      examples: sorted.flatMap(([, { examples }]) => [...examples.values()]),
      ...(this.signIns.trajectories > 0 && { failed_sign_ins: this.signIns }),
    };
  }

  lines(): string[] {
    const { tools, examples } = this.summary();
    const width = Math.max(4, ...Object.keys(tools).map(({ length }) => length));
    const row = (name: string, cells: readonly (string | number)[]) =>
      name.padEnd(width) + cells.map((cell) => String(cell).padStart(12)).join('');
    return [
      row('tool', COLUMNS),
      ...Object.entries(tools).map(([name, counts]) =>
        row(
          name,
          COLUMNS.map((column) => counts[column]),
        ),
      ),
      ...examples.flatMap(
        ({ tool, path, production, simulation, calls, trajectory_id, step, after_skipped }) => [
          '',
          `${tool} differs at ${path} (calls: ${calls})`,
          `  production  ${production}`,
          `  simulation  ${simulation}`,
          `  first in    ${trajectory_id}, step ${step}${after_skipped ? ', after a skipped call' : ''}`,
        ],
      ),
      ...this.signInLines(),
    ];
  }

  private signInLines(): string[] {
    const { trajectories, examples } = this.signIns;
    if (trajectories === 0) return [];
    return [
      '',
      `Calls were skipped because their caller could not sign in (trajectories: ${trajectories})`,
      ...examples.flatMap(({ cause, trajectory_id }) => [`  ${cause}`, `    first in ${trajectory_id}`]),
      SIGN_IN_ADVICE,
    ];
  }
}

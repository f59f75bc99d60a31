import type { Caller } from '../../authoring/hooks.js';
import { RUN_CODE } from '../../engine/code-mode/tool.js';
import type { StepRecord } from '../../engine/episodes/recording.js';
import { parseExact } from '../../protocol/json.js';
import type { CallToolAction } from '../../protocol/wire.js';
import type { Archive, SummaryRow } from '../store/archive.js';
import { toStepRecord } from '../store/rows.js';

export interface RecordedCall {
  action: CallToolAction;
  /** Absent for infrastructure. */
  caller?: Caller;
  step: StepRecord;
}

/** The calls of the environment's own tools. Code and a harness's turns are passed over: their calls are steps too. */
export async function* callsOf(archive: Archive, summary: SummaryRow): AsyncGenerator<RecordedCall> {
  for await (const rows of archive.steps(summary, 1)) {
    for (const step of rows.map(toStepRecord)) {
      const action = parseExact(step.action) as CallToolAction;
      const isCode = action.tool_name === RUN_CODE && step.metadata?.inner_steps !== undefined;
      if (action.type === 'call_tool' && !isCode) yield { action, caller: step.caller, step };
    }
  }
}

import type { Caller } from '../../authoring/hooks.js';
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
      if (step.kind === 'call')
        yield { action: parseExact(step.action) as CallToolAction, caller: step.caller, step };
    }
  }
}

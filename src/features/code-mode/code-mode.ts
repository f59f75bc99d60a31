import { Injectable } from '@nestjs/common';
import type { EnvironmentClass } from '../../authoring/decorators.js';
import type { Extension } from '../../engine/definition/extension.js';
import type { StepAction } from '../../engine/episodes/actions.js';
import type { Episode } from '../../engine/episodes/episode.js';
import type { Outcome } from '../../engine/episodes/replies.js';
import type { Request } from '../../engine/episodes/request.js';
import { SessionPool } from '../../engine/sessions/session-pool.js';
import type { ActionHandler } from '../../engine/sessions/session.js';
import { StartupError } from '../../protocol/errors.js';
import type { CallToolAction, Mode } from '../../protocol/wire.js';
import { CodeRun } from './code-run.js';
import { RUN_CODE, withRunCode } from './run-code-tool.js';

export function codeModeExtension(target: EnvironmentClass, codeMode: unknown, mode: Mode): Extension {
  if (codeMode === undefined || codeMode === false) return {};
  if (codeMode !== true) throw new StartupError('The codeMode option must be true or false.');
  return { tools: (tools) => withRunCode(target, tools, mode), providers: [CodeMode] };
}

@Injectable()
class CodeMode implements ActionHandler {
  constructor(private readonly pool: SessionPool) {
    pool.handlers.push(this);
  }

  handles(action: StepAction): boolean {
    return action.type === 'call_tool' && action.tool_name === RUN_CODE;
  }

  take(action: CallToolAction, request: Request, episode: Episode): Promise<Outcome> {
    return new CodeRun(this.pool.served, episode, request).take(action);
  }
}

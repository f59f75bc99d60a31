import type { EnvironmentClass, Override } from '../authoring/decorators.js';
import type { Actor } from '../authoring/hooks.js';
import { parseSettings, type SettingValues } from '../config/load-settings.js';
import { callerOf } from '../engine/calls/actor.js';
import { LocalTrainer } from '../engine/sessions/local-trainer.js';
import { openPool } from '../assembly/open-pool.js';
import type {
  CallToolObservation,
  EpisodeState,
  Fields,
  Mode,
  ResetOptions,
  StepResult,
  ToolDescription,
} from '../protocol/wire.js';

export interface TestOptions {
  /** Defaults to `simulation`. */
  mode?: Mode;
  /** Each replaces its token in every module, in either mode, and wins over a fake. */
  overrides?: Override[];
  /** Whom the calls are made as, in either mode. It wins over the class's own `actAs`. */
  caller?: Actor;
  /** Settings by variable name. The server's own are not read from the process or from `.env`. */
  settings?: SettingValues;
}

/** One session. What would be an error on `/ws` rejects; a failed tool call is an observation. */
export interface TestEnvironment extends AsyncDisposable {
  reset(options?: ResetOptions): Promise<StepResult>;
  step(action: object): Promise<StepResult>;
  call(tool: string, args?: Fields): Promise<StepResult<CallToolObservation>>;
  finish(): Promise<StepResult>;
  listTools(): Promise<ToolDescription[]>;
  state(): Promise<Fields & EpisodeState>;
  close(): Promise<void>;
}

/** Runs an environment through the server's own step path, with no port and no recording. */
export async function testEnvironment(
  environment: EnvironmentClass,
  { mode, overrides, caller, settings = {} }: TestOptions = {},
): Promise<TestEnvironment> {
  const values = { OPENENV_LOG_FORMAT: 'pretty', OPENENV_AUDIT: 'off', ...settings, OPENENV_MODE: mode };
  const actor = caller && callerOf(caller);
  const { pool, close } = await openPool(environment, parseSettings(values), { overrides });
  const trainer = new LocalTrainer(pool, actor);
  return {
    reset: (options) => trainer.reset(options),
    step: (action) => trainer.step(action),
    call: async (tool_name, args = {}) =>
      (await trainer.step({ type: 'call_tool', tool_name, arguments: args })) as StepResult<never>,
    finish: () => trainer.step({ type: 'finish' }),
    listTools: async () =>
      (await trainer.step({ type: 'list_tools' })).observation.tools as ToolDescription[],
    state: () => trainer.state(),
    close,
    [Symbol.asyncDispose]: close,
  };
}

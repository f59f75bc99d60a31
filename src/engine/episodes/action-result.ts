import { ToolError } from '../../authoring/tool-error.js';
import type { Log } from '../../config/log.js';
import { invalid, OpenEnvError, quote } from '../../protocol/errors.js';
import { around, type Text } from '../../protocol/text.js';
import type { Fields, ToolFailure } from '../../protocol/wire.js';
import { isOutage } from '../../world/outage.js';
import { Interruption } from '../calls/call.js';
import type { Definition } from '../definition/definition.js';
import { InstanceLost } from '../instances/hosting.js';
import { openEnvResult, type ToolValue } from '../instances/tool-value.js';
import { ValidatorFailed } from '../calls/validate.js';

const OF_TOOL = { isOfTool: true };

/** What the environment did with an action, before it is scored. */
export interface ActionResult {
  observation: Text;
  metadata?: Fields;
  result?: ToolValue;
  failure?: ToolFailure;
  interrupted?: Interruption['reason'];
  /** The call failed for a cause that was not its caller's: a bug, or a service out of reach. */
  isToolError?: boolean;
}

export function toolSucceeded(name: string, result: ToolValue): ActionResult {
  // A known tool's name needs no escaping.
  return {
    observation: around(`{"tool_name":"${name}","result":`, openEnvResult(result), ',"error":null}'),
    result,
  };
}

export function toolFailed(name: string, failure: ToolFailure): ActionResult {
  return { observation: JSON.stringify({ tool_name: name, result: null, error: failure }), failure };
}

export function toolNotFound(name: string): ActionResult {
  return toolFailed(name, { error_type: 'tool_not_found', message: `Unknown tool ${quote(name)}.` });
}

export function toolRefused(name: string, message: string): ActionResult {
  return toolFailed(name, { error_type: 'execution_error', message });
}

/** A failed call is a step like any other. Its text reaches the agent even through a trainer, so it quotes no exception. */
export function toolThrew(
  { log, definition }: { log: Log; definition: Definition },
  name: string,
  error: unknown,
  context: Fields,
): ActionResult {
  const failed = (error_type: ToolFailure['error_type'], message: string) =>
    toolFailed(name, { error_type, message });
  if (error instanceof InstanceLost) throw error;
  if (error instanceof ToolError)
    return { ...failed(error.type, error.message), isToolError: error.type === 'transport_error' };
  if (error instanceof OpenEnvError) return failed('invalid_args', error.message);
  if (error instanceof Interruption) {
    return {
      ...failed(error.reason === 'timeout' ? 'timeout' : 'execution_error', error.message),
      interrupted: error.reason,
    };
  }
  // A score after this would measure the outage, and not the policy.
  if (definition.rules.hasEpisodes && isOutage(error)) throw error;
  const hidden =
    error instanceof ValidatorFailed
      ? failed('invalid_args', log.hide(error.cause, error.message, context, OF_TOOL).publicMessage)
      : failed('execution_error', log.hide(error, `The tool ${name}`, context, OF_TOOL).publicMessage);
  return { ...hidden, isToolError: true };
}

/** Where a hook turned its input down and so changed nothing, the error for the caller. */
export function refusalOf({ log }: { log: Log }, error: unknown, context: Fields): OpenEnvError | undefined {
  if (error instanceof OpenEnvError) return error;
  if (error instanceof ToolError) return new OpenEnvError('refused', error.message);
  if (!(error instanceof ValidatorFailed)) return undefined;
  const msg = log.hide(error.cause, error.message, context, OF_TOOL).publicMessage;
  return invalid('input', [{ type: 'validator_error', loc: [], msg }]);
}

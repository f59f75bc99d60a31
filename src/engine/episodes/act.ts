import { ToolError } from '../../authoring/tool-error.js';
import { invalid, OpenEnvError, quote } from '../../protocol/errors.js';
import type { Fields, ToolFailure } from '../../protocol/wire.js';
import { Interruption } from '../instances/call.js';
import { InstanceLost, type Observed } from '../instances/hosting.js';
import { openEnvResult, type ToolValue } from '../instances/tool-value.js';
import { ValidatorFailed } from '../instances/validate.js';
import type { ServedEnvironment } from '../registry/served-environment.js';

/** What the environment did with an action, before it is scored. */
export interface Acted extends Observed {
  result?: ToolValue;
  failure?: ToolFailure;
  interrupted?: Interruption['reason'];
}

export function toolSucceeded(name: string, result: ToolValue): Acted {
  // A known tool's name needs no escaping.
  return { observation: `{"tool_name":"${name}","result":${openEnvResult(result)},"error":null}`, result };
}

function toolFailed(name: string, failure: ToolFailure): Acted {
  return { observation: JSON.stringify({ tool_name: name, result: null, error: failure }), failure };
}

export function toolNotFound(name: string): Acted {
  return toolFailed(name, { error_type: 'tool_not_found', message: `Unknown tool ${quote(name)}.` });
}

export function toolRefused(name: string, message: string): Acted {
  return toolFailed(name, { error_type: 'execution_error', message });
}

/** A failed call is a step like any other. Its text reaches the agent even through a trainer, so it quotes no exception. */
export function toolThrew({ log }: ServedEnvironment, name: string, error: unknown, context: Fields): Acted {
  const failed = (error_type: ToolFailure['error_type'], message: string) =>
    toolFailed(name, { error_type, message });
  if (error instanceof InstanceLost) throw error;
  if (error instanceof ToolError) return failed(error.type, error.message);
  if (error instanceof OpenEnvError) return failed('invalid_args', error.message);
  if (error instanceof Interruption) {
    return {
      ...failed(error.reason === 'timeout' ? 'timeout' : 'execution_error', error.message),
      interrupted: error.reason,
    };
  }
  if (error instanceof ValidatorFailed) {
    return failed('invalid_args', log.hide(error.cause, error.message, context).publicMessage);
  }
  return failed('execution_error', log.hide(error, `The tool ${name}`, context).publicMessage);
}

/** Where a hook turned its input down and so changed nothing, the error for the caller. */
export function refusalOf(
  { log }: ServedEnvironment,
  error: unknown,
  context: Fields,
): OpenEnvError | undefined {
  if (error instanceof OpenEnvError) return error;
  if (error instanceof ToolError) return new OpenEnvError('refused', error.message);
  if (!(error instanceof ValidatorFailed)) return undefined;
  const msg = log.hide(error.cause, error.message, context).publicMessage;
  return invalid('input', [{ type: 'validator_error', loc: [], msg }]);
}

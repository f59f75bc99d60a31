import { STATUS_CODES } from 'node:http';
import type { HttpException } from '@nestjs/common';
import { withoutExcluded } from '../../authoring/schemas/exclude.js';
import { ToolError } from '../../authoring/tool-error.js';
import { toJson } from '../../protocol/json.js';
import { isFields } from '../../protocol/wire.js';

/** An `HttpException` below 500 is meant for the caller, as a `ToolError` is. Anything else stays as it is. */
export function asRefusal(error: unknown): unknown {
  // By shape, since an application's library may have a copy of Nest of its own.
  const { getStatus, getResponse } = (error ?? {}) as Partial<Record<keyof HttpException, unknown>>;
  if (typeof getStatus !== 'function' || typeof getResponse !== 'function') return error;
  const exception = error as HttpException;
  return exception.getStatus() < 500
    ? refusalOfBody(exception.getStatus(), exception.getResponse(), error)
    : error;
}

/** The text of an HTTP error's body. `ValidationPipe` gives a list as its `message`. */
export function refusalOfBody(status: number, body: unknown, cause: unknown): ToolError {
  const message = isFields(body) ? (body.message ?? body) : (body ?? STATUS_CODES[status]);
  const texts = [message]
    .flat()
    .map((each) => (typeof each === 'string' ? each : toJson(withoutExcluded(each))));
  return new ToolError(texts.join('; '), { cause });
}

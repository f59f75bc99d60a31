import type { Caller, LogLevel } from '../../authoring/hooks.js';
import { ToolError } from '../../authoring/tool-error.js';
import {
  messageOf,
  OpenEnvError,
  StartupError,
  type FailureDetails,
  type FailureKind,
} from '../../protocol/errors.js';
import type { EffectRecord } from '../../world/effects/effect-log.js';
import { isOutage, OUTAGE } from '../../world/outage.js';
import { Interruption } from '../calls/call.js';
import { InstanceLost, type Instance } from '../instances/hosting.js';
import { ValidatorFailed } from '../calls/validate.js';

export interface WorkerSetup {
  /** The server's variables, from which a worker reads the same settings. */
  variables: Record<string, string>;
  given: string[];
  /** Two cells: the id of the call that the thread is running, or 0; and the bytes of its reports that are not yet read. */
  running: Int32Array;
}

/** Takes a call's async context, such as its trace, across to the worker. */
export interface ContextCarrier {
  capture(): unknown;
  restore<T>(captured: unknown, run: () => T): T;
}

export type Method = keyof Instance | 'create';

export interface CallMessage {
  type: 'call';
  instance: number;
  method: Method;
  args: unknown[];
  caller?: Caller;
  reports: boolean;
  recorded?: EffectRecord[];
  context?: unknown;
}

export type ToWorker =
  | CallMessage
  | { type: 'abort'; id: number; reason: Interruption['reason']; message: string }
  | { type: 'start' | 'stop' };

export interface FromWorker {
  value?: unknown;
  error?: SentError;
  effects?: EffectRecord[];
  isToolError?: boolean;
}

/** What the call `id` tells its caller while it runs. */
export type Report = { id: number } & (
  | { type: 'progress'; progress: number; total?: number; message?: string }
  | { type: 'log'; level: LogLevel; json: string }
);

/** An error as it crosses threads, where it would otherwise lose its class. */
export type SentError = { message: string } & (
  | { is: 'tool'; type: ToolError['type'] }
  | { is: 'openenv'; kind: FailureKind; details: FailureDetails }
  | { is: 'interruption'; reason: Interruption['reason'] }
  | { is: 'validator'; cause: SentError }
  | { is: 'lost' }
  | { is: 'startup' | 'other'; stack?: string; code?: string }
);

export function pack(error: unknown): SentError {
  const message = messageOf(error);
  if (error instanceof ToolError) return { is: 'tool', message, type: error.type };
  if (error instanceof OpenEnvError)
    return { is: 'openenv', message, kind: error.kind, details: error.details };
  if (error instanceof Interruption) return { is: 'interruption', message, reason: error.reason };
  if (error instanceof InstanceLost) return { is: 'lost', message };
  if (error instanceof ValidatorFailed) return { is: 'validator', message, cause: pack(error.cause) };
  return {
    is: error instanceof StartupError ? 'startup' : 'other',
    message,
    stack: error instanceof Error ? String(error.stack) : undefined,
    code: isOutage(error) ? OUTAGE : undefined,
  };
}

export function unpack(sent: SentError): Error {
  switch (sent.is) {
    case 'tool':
      return new ToolError(sent.message, { type: sent.type });
    case 'openenv':
      return new OpenEnvError(sent.kind, sent.message, sent.details);
    case 'interruption':
      return new Interruption(sent.reason, sent.message);
    case 'validator':
      return new ValidatorFailed(sent.message, { cause: unpack(sent.cause) });
    case 'lost':
      return new InstanceLost(sent.message);
    case 'startup':
      return new StartupError(sent.message);
    case 'other':
      return Object.assign(new Error(sent.message), { stack: sent.stack, code: sent.code });
  }
}

/** What a report counts for while it waits for the server's thread. */
export function weightOf(report: Report): number {
  return 200 + (report.type === 'log' ? report.json : (report.message ?? '')).length;
}

import type { Logger } from 'pino';
import type { Caller } from '../../authoring/hooks.js';
import type { Log } from '../../config/log.js';
import type { Settings } from '../../config/settings.js';
import { OpenEnvError, StartupError } from '../../protocol/errors.js';
import type { Outcome } from '../../engine/episodes/replies.js';
import type { Request } from '../../engine/episodes/request.js';
import type { Definition } from '../../engine/definition/definition.js';
import { inSpan, isTracing } from '../tracing/traces.js';

interface Subject {
  actor?: Caller;
  recording?: { id: string };
}

/** Gives each tool call one span and, in production, one line of the log. */
export class Audit {
  /** The claims that are stored with a call. */
  readonly claims: string[];
  readonly redacts: boolean;
  private readonly logger?: Logger;
  /** A refusal passes several watchers on its way out. */
  private readonly noted = new WeakSet<object>();

  constructor(
    private readonly definition: Definition,
    { audit, logLevel, storeClaims, storeUrl }: Settings,
    { logger }: Log,
  ) {
    const isProduction = !definition.episodic;
    if (isProduction && storeClaims && !storeUrl)
      throw new StartupError('OPENENV_STORE_CLAIMS needs a store to keep them in: set OPENENV_STORE.');
    this.claims = storeClaims?.split(',').map((name) => name.trim()) ?? [];
    this.redacts = isProduction && definition.toolsOfBothModes.some(({ redact }) => redact?.length);
    // A level that was raised to quieten the log must not lose the audit.
    if (isProduction && audit === 'on' && logLevel !== 'silent')
      this.logger = logger.child({}, { level: 'info' });
  }

  get isOn(): boolean {
    return this.logger !== undefined || isTracing();
  }

  watch(
    name: string,
    request: Request,
    run: () => Promise<Outcome>,
    subject: Subject = {},
    startedAt = performance.now(),
  ): Promise<Outcome> {
    const logged = () => this.logged(name, request, run, subject, startedAt);
    if (!isTracing()) return logged();
    const tool = this.definition.tools.has(name) ? name : undefined;
    return inSpan(
      { tool, isInner: request.transport === 'code', source: request.trace },
      logged,
      (settled) => {
        if (settled.status === 'rejected') return kindOf(settled.reason);
        return settled.value.failure && 'tool_error';
      },
    );
  }

  /** For a call that may have been turned down before it reached an episode. It throws `error` again. */
  refused(name: string, request: Request, error: unknown): never {
    if (this.isOn && error instanceof Error && !this.noted.has(error)) {
      this.noted.add(error);
      this.watch(name, request, () => Promise.reject(error)).catch(() => undefined);
    }
    throw error;
  }

  private async logged(
    name: string,
    request: Request,
    run: () => Promise<Outcome>,
    subject: Subject,
    startedAt: number,
  ): Promise<Outcome> {
    const write = (outcome: string, unrecorded?: boolean) =>
      this.logger?.info(
        {
          tool: name.slice(0, 128),
          caller: (subject.actor ?? request.caller).id,
          outcome,
          duration_ms: Math.round((performance.now() - startedAt) * 1000) / 1000,
          transport: request.transport,
          request_id: request.requestId,
          trajectory_id: subject.recording?.id,
          unrecorded,
        },
        unrecorded ? 'audit: unrecorded' : 'audit',
      );
    try {
      const outcome = await run();
      write(outcome.failure?.error_type ?? 'ok', outcome.isUnrecorded);
      return outcome;
    } catch (error) {
      if (error instanceof Error) this.noted.add(error);
      write(kindOf(error));
      throw error;
    }
  }
}

function kindOf(error: unknown): string {
  return error instanceof OpenEnvError ? error.kind : 'execution';
}

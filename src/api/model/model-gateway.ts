import { Inject, Injectable, Optional, type OnModuleInit } from '@nestjs/common';
import type { Episode } from '../../engine/episodes/episode.js';
import type { ModelCallRecord } from '../../engine/episodes/recording.js';
import { ServedEnvironment } from '../../engine/episodes/served-environment.js';
import type { Grant } from '../../engine/sessions/session.js';
import { Harnesses } from '../../features/harness/harnesses.js';
import { Answer } from '../../models/answer.js';
import type { Dialect, Fault, Target, Writer } from '../../models/dialects/dialect.js';
import { badRequest, fieldsAt } from '../../models/dialects/reading.js';
import { withOneSystemMessage } from '../../models/dialects/system-message.js';
import { ModelClient } from '../../models/model-client.js';
import { ModelError } from '../../models/model-error.js';
import { Repairs } from '../../models/repairs.js';
import { CAPTURE_NEEDS, TokenCapture } from '../../models/token-capture.js';
import { OpenEnvError, StartupError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import { identityOf } from '../auth/access.js';
import { bodyText, parseBody } from '../http/body.js';
import type { HttpCall } from '../http/http-call.js';
import type { ModelTelemetry } from '../http/model-telemetry.js';
import { CallExtras } from './call-extras.js';
import { endpointFault, ownFault } from './faults.js';
import { ModelReply } from './model-reply.js';
import { Outages } from './outages.js';

/** One call on its way through. */
interface ModelCall {
  grant: Grant;
  /** It has its request from the start, and the rest at the end. */
  record: ModelCallRecord;
  answer: Answer;
  capture?: TokenCapture;
}

/** About a million tokens. */
const MAX_ANSWER_LENGTH = 4 * 2 ** 20;
const ENGINE_ASKING_MS = 2000;

const LEFT: Fault = { status: 499, message: 'The call was cancelled: its caller left.' };
const REVOKED: Fault = { status: 401, message: "The call was cancelled: its episode's token died." };

/**
 * Passes an episode's model calls to the one endpoint, and records them. It stays out of the session's queue, since
 * a harness calls it while its turn holds that.
 */
@Injectable()
export class ModelGateway implements OnModuleInit {
  private readonly repairs = new Repairs();
  private readonly extras = new CallExtras();
  private readonly outages = new Outages();
  private readonly client: ModelClient;
  private readonly counts = new WeakMap<Episode, number>();
  private readonly inFlight = new WeakMap<Grant, Set<AbortController>>();
  /** Reasoning goes back to the endpoint under the name that it last came by. */
  private reasoningName = 'reasoning_content';

  constructor(
    private readonly served: ServedEnvironment,
    @Optional() @Inject(Harnesses) private readonly harnesses?: Harnesses,
  ) {
    const { modelUrl = '', model = '', modelApiKey, modelTimeoutS, modelCapture } = served.settings;
    if (modelCapture === 'tokens' && !served.recorder)
      throw new StartupError(
        'OPENENV_MODEL_CAPTURE=tokens needs a store to keep them in: set OPENENV_STORE.',
      );
    this.client = new ModelClient({
      url: modelUrl,
      model,
      apiKey: modelApiKey,
      timeoutS: modelTimeoutS,
      retries: 0,
    });
  }

  async onModuleInit(): Promise<void> {
    if (this.served.settings.modelCapture !== 'tokens') return;
    if ((await this.client.connection.engine(ENGINE_ASKING_MS)) !== 'llamacpp') return;
    throw new StartupError(
      `OPENENV_MODEL_CAPTURE is tokens, but OPENENV_MODEL_URL is llama.cpp, which gives no ids of a prompt. ${CAPTURE_NEEDS}.`,
    );
  }

  get target(): Target {
    const { model = '' } = this.served.settings;
    return { model, reasoningName: this.reasoningName };
  }

  async answer(http: HttpCall, dialect: Dialect): Promise<void> {
    // In production, where no answer is asked for that could not be recorded.
    const recording = identityOf(http.request).grant?.episode.recording;
    if (recording?.ready) await recording.ready({});
    const { call, writer } = this.admit(http, dialect);
    const { record, answer } = call;
    const reply = new ModelReply(http, dialect, writer, record.request.stream === true);
    const startedAt = performance.now();
    this.started(call.grant, record);
    let fault = await this.relay(http, call, reply);
    if (!fault || answer.blocks.length > 0)
      record.response = { message: answer.message, finish_reason: answer.finishReason, usage: answer.usage };
    if (fault) record.error = fault.message;
    record.durationMs = performance.now() - startedAt;
    this.extras.keep(call.grant.episode, answer);
    this.reasoningName = answer.reasoningName ?? this.reasoningName;
    const outcome = fault === LEFT || fault === REVOKED ? 'cancelled' : fault ? 'failed' : 'ok';
    (this.served.telemetry as ModelTelemetry | undefined)?.modelCall(dialect.name, outcome, answer.counts);
    if (outcome !== 'cancelled') this.outages.note(call.grant.episode, record, fault);
    if (fault && outcome === 'failed')
      this.served.log.logger.warn(
        { request_id: http.id, status: fault.status },
        call.grant.episode.scrub ? 'The model call failed.' : fault.message,
      );
    try {
      await this.ended(call.grant, record);
    } catch (error) {
      fault = this.faultOf(error, http);
    }
    if (fault) reply.fail(fault);
    else reply.end(answer);
  }

  /** Every call that goes to the endpoint passes here first. */
  private started({ episode }: Grant, record: ModelCallRecord): void {
    this.harnesses?.turnOf(episode)?.events.modelAsked(record.request);
    this.counts.set(episode, (this.counts.get(episode) ?? 0) + 1);
  }

  /** And here last, however it went, before its answer ends. */
  private async ended({ episode }: Grant, record: ModelCallRecord): Promise<void> {
    this.harnesses?.turnOf(episode)?.modelAnswered(record);
    await episode.recording?.appendModelCall(record);
  }

  private admit(http: HttpCall, dialect: Dialect): { call: ModelCall; writer: Writer } {
    const grant = identityOf(http.request).grant as Grant;
    const { model, modelMaxCalls, modelCapture } = this.served.settings;
    if (modelMaxCalls > 0 && (this.counts.get(grant.episode) ?? 0) >= modelMaxCalls) {
      throw new OpenEnvError(
        'rate_limited',
        `This episode has made its limit of ${modelMaxCalls} model calls (OPENENV_MODEL_MAX_CALLS).`,
        // Waiting won't help, and the official clients read both of these.
        { headers: { 'x-should-retry': 'false' }, data: { code: 'insufficient_quota' } },
      );
    }
    const body = bodyOf(http);
    if (typeof (body.stream ?? false) !== 'boolean') throw badRequest('stream', 'must be true or false');
    const { request, writer } = dialect.translate(body, this.target);
    Object.assign(
      request,
      { model, messages: withOneSystemMessage(request.messages) },
      body.stream && { stream: true, stream_options: { include_usage: true } },
    );
    const capture = modelCapture === 'tokens' ? new TokenCapture(request) : undefined;
    this.repairs.prepare(request);
    this.extras.restore(grant.episode, request.messages);
    const record = { afterStep: grant.episode.stepCount, dialect: dialect.name, request, durationMs: 0 };
    return { call: { grant, record, answer: new Answer(), capture }, writer };
  }

  /** Gives what went wrong, if anything did. */
  private async relay(http: HttpCall, call: ModelCall, reply: ModelReply): Promise<Fault | undefined> {
    const { grant, record, answer, capture } = call;
    const { signal, release } = this.hold(http, grant);
    const take = (chunks: Fields[], deadline: AbortSignal) => {
      for (const chunk of chunks) {
        capture?.take(chunk);
        answer.add(chunk);
        if (answer.size > MAX_ANSWER_LENGTH)
          throw new ModelError(`its answer passed the limit of ${MAX_ANSWER_LENGTH} characters`);
      }
      return reply.more(answer, chunks, deadline);
    };
    const send = (): Promise<void> =>
      this.client.relay(record.request, take, signal).catch((error: unknown) => {
        if (error instanceof ModelError && this.repairs.repair(record.request, error)) return send();
        throw error;
      });
    try {
      await send();
      if (answer.finishReason === 'abort' || answer.finishReason === 'error')
        throw new ModelError(`it gave up the answer (finish_reason ${answer.finishReason})`);
      if (capture) record.tokens = capture.result();
      return undefined;
    } catch (error) {
      return signal.aborted ? (signal.reason as Fault) : this.faultOf(error, http);
    } finally {
      release();
    }
  }

  /** Keeps the session from expiring. The signal fires when the caller leaves or the token dies. */
  private hold(http: HttpCall, grant: Grant): { signal: AbortSignal; release: () => void } {
    const controller = new AbortController();
    const calls = this.callsOf(grant).add(controller);
    if (grant.revoked.signal.aborted) controller.abort(REVOKED);
    http.abortOnLeaving({ abort: () => controller.abort(LEFT) });
    const touch = () => (grant.session.idleSince = undefined);
    const timer = setInterval(touch, Math.min(this.served.settings.idleTimeoutS * 250, 60_000));
    touch();
    const release = () => {
      calls.delete(controller);
      clearInterval(timer);
      touch();
    };
    return { signal: controller.signal, release };
  }

  /** One listener for each token, since Node warns of a signal with more than ten. */
  private callsOf(grant: Grant): Set<AbortController> {
    const known = this.inFlight.get(grant);
    if (known) return known;
    const calls = new Set<AbortController>();
    this.inFlight.set(grant, calls);
    grant.revoked.signal.addEventListener('abort', () => calls.forEach((each) => each.abort(REVOKED)));
    return calls;
  }

  private faultOf(error: unknown, http: HttpCall): Fault {
    if (error instanceof ModelError) return endpointFault(error);
    return ownFault(this.served.refuse(error, { request_id: http.id }));
  }
}

export function bodyOf(http: HttpCall): Fields {
  return fieldsAt(parseBody(bodyText(http)), 'body');
}

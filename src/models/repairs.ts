import type { Fields } from '../protocol/wire.js';
import type { ModelError } from './model-error.js';

/** How vLLM, SGLang and OpenAI say that the output limit, and not the prompt alone, is past the model's context. */
const LIMIT_TOO_LARGE =
  /max_(completion_)?tokens'?(=\d+ cannot be greater| is too large)|[1-9]\d* (tokens )?(in|for) the completion|requested [1-9]\d* output tokens/;

/** Changes the requests that one endpoint refuses for a reason that no agent would know how to mend. */
export class Repairs {
  private readonly refusedEfforts = new Set<unknown>();
  private streamsIdsApart = false;
  private wantsNewLimitName = false;

  /** Applies what earlier refusals have shown. */
  prepare(request: Fields): void {
    if (this.wantsNewLimitName && request.max_tokens !== undefined) {
      request.max_completion_tokens ??= request.max_tokens;
      delete request.max_tokens;
    }
    if (this.refusedEfforts.has(request.reasoning_effort)) delete request.reasoning_effort;
    if (this.streamsIdsApart && request.stream && request.return_token_ids) {
      delete request.return_token_ids;
      Object.assign(request, { return_input_ids_in_sglext: true, return_output_ids_in_sglext: true });
    }
  }

  /** The one repair that changes no answer: OpenAI's newer models refuse the name that every other engine takes. */
  renameLimit(request: Fields, { status, isOutOfContext, message }: ModelError): boolean {
    const wantsNewName =
      status === 400 && !isOutOfContext && /max_completion_tokens(?!'? is too large)/.test(message);
    if (!wantsNewName || request.max_tokens === undefined) return false;
    this.wantsNewLimitName = true;
    this.prepare(request);
    return true;
  }

  /** Tells whether it has changed `request`, so that it is worth sending again. Each change removes a field, so this ends. */
  repair(request: Fields, error: ModelError): boolean {
    const { status, message } = error;
    if (status !== 400 && status !== 422 && status !== 500) return false;
    if ((request.max_tokens ?? request.max_completion_tokens) && LIMIT_TOO_LARGE.test(message)) {
      // The engine then allows whatever room the prompt has left.
      delete request.max_tokens;
      delete request.max_completion_tokens;
      return true;
    }
    if (request.reasoning_effort && /reasoning[ _]effort/i.test(message))
      this.refusedEfforts.add(request.reasoning_effort);
    else if (
      request.stream &&
      request.return_token_ids &&
      message.includes('return_token_ids is not supported with streaming')
    )
      this.streamsIdsApart = true;
    else return this.renameLimit(request, error);
    this.prepare(request);
    return true;
  }
}

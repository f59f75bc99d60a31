import type { Fields } from '../protocol/wire.js';
import { choiceOf, objectOf } from './answer.js';
import { ModelError } from './model-error.js';

/** With any of these, the log-probabilities are not those of the distribution that was sampled. */
const DISTORTING = ['top_k', 'min_p', 'frequency_penalty', 'presence_penalty', 'repetition_penalty'];

const isId = (value: unknown) => Number.isSafeInteger(value) && (value as number) >= 0;

/** The engine's own token ids and log-probabilities of one call, in vLLM's or SGLang's shape. */
export class TokenCapture {
  private prompt: unknown[] = [];
  private readonly completion: unknown[] = [];
  private readonly logprobs: unknown[] = [];
  private readonly asked: { ids: boolean; logprobs: boolean };

  /** Changes `request` so that it asks for them. */
  constructor(request: Fields) {
    this.asked = { ids: request.return_token_ids === true, logprobs: request.logprobs === true };
    for (const name of DISTORTING) delete request[name];
    // vLLM gives no log-probabilities where `top_logprobs` is missing or null.
    const top_logprobs = request.top_logprobs ?? 0;
    Object.assign(request, { return_token_ids: true, logprobs: true, top_logprobs, top_p: 1 });
  }

  /** Reads a chunk or a completion, and takes out of it what the caller did not ask for. */
  take(chunk: Fields): void {
    const choice = choiceOf(chunk);
    const prompt = chunk.prompt_token_ids ?? choice.prompt_token_ids;
    if (Array.isArray(prompt) && prompt.length > 0) this.prompt = prompt;
    if (Array.isArray(choice.token_ids)) for (const id of choice.token_ids) this.completion.push(id);
    const { content } = objectOf(choice.logprobs);
    if (Array.isArray(content)) for (const each of content) this.logprobs.push(objectOf(each).logprob);
    if (!this.asked.ids) chunk.prompt_token_ids = choice.prompt_token_ids = choice.token_ids = undefined;
    if (!this.asked.logprobs) choice.logprobs = null;
  }

  /** Throws where they can't be trained on. */
  result(): Record<'prompt' | 'completion' | 'logprobs', number[]> {
    const { prompt, completion, logprobs } = this;
    const fail = (fault: string) => new ModelError(`it gave ${fault}, and OPENENV_MODEL_CAPTURE is tokens`);
    if (prompt.length === 0) throw fail('no prompt_token_ids');
    if (completion.length === 0) throw fail('no token_ids');
    if (completion.length !== logprobs.length)
      throw fail(`${completion.length} token_ids but ${logprobs.length} logprobs`);
    if (!prompt.every(isId) || !completion.every(isId)) throw fail('a token id that is not a whole number');
    if (!logprobs.every(Number.isFinite)) throw fail('a logprob that is not a number');
    return { prompt, completion, logprobs } as ReturnType<TokenCapture['result']>;
  }
}

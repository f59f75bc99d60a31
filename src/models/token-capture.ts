import { objectOf, type Fields } from '../protocol/wire.js';
import { choiceOf } from './chat.js';
import { ModelError } from './model-error.js';

/** With other values, the log-probabilities are not those of what was sampled. One that is left out takes the model's own default. */
const NEUTRAL = {
  top_p: 1,
  top_k: -1,
  min_p: 0,
  frequency_penalty: 0,
  presence_penalty: 0,
  repetition_penalty: 1,
};

export const CAPTURE_NEEDS = 'Token capture needs vLLM or SGLang';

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
    // vLLM gives no log-probabilities where `top_logprobs` is missing or null.
    const top_logprobs = request.top_logprobs ?? 0;
    Object.assign(request, { return_token_ids: true, logprobs: true, top_logprobs }, NEUTRAL);
  }

  /** Reads a chunk or a completion, and takes out of it what the caller did not ask for. */
  take(chunk: Fields): void {
    const choice = choiceOf(chunk);
    // SGLang's stream has all of its ids in one chunk at the end.
    const { input_ids, output_ids } = objectOf(chunk.sglext);
    const prompt = chunk.prompt_token_ids ?? choice.prompt_token_ids ?? input_ids;
    const ids: unknown =
      choice.token_ids ?? choice.response_token_ids ?? (Array.isArray(output_ids) && output_ids[0]);
    if (Array.isArray(prompt) && prompt.length > 0) this.prompt = prompt;
    if (Array.isArray(ids)) for (const id of ids) this.completion.push(id);
    const { content } = objectOf(choice.logprobs);
    if (Array.isArray(content)) for (const each of content) this.logprobs.push(objectOf(each).logprob);
    if (!this.asked.ids)
      chunk.prompt_token_ids =
        choice.prompt_token_ids =
        choice.token_ids =
        choice.response_token_ids =
        chunk.sglext =
          undefined;
    if (!this.asked.logprobs) choice.logprobs = null;
  }

  /** Throws where they can't be trained on. */
  result(): Record<'prompt' | 'completion' | 'logprobs', number[]> {
    const { prompt, completion, logprobs } = this;
    const fail = (fault: string) =>
      new ModelError(`it gave ${fault}, and OPENENV_MODEL_CAPTURE is tokens. ${CAPTURE_NEEDS}`);
    if (prompt.length === 0) throw fail('no prompt_token_ids');
    if (completion.length === 0) throw fail('no token_ids');
    if (completion.length !== logprobs.length)
      throw fail(`${completion.length} token_ids but ${logprobs.length} logprobs`);
    if (!prompt.every(isId) || !completion.every(isId)) throw fail('a token id that is not a whole number');
    if (!logprobs.every(Number.isFinite)) throw fail('a logprob that is not a number');
    return { prompt, completion, logprobs } as ReturnType<TokenCapture['result']>;
  }
}

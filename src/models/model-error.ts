/** How each engine says that a conversation no longer fits. Only OpenAI and llama.cpp have a code for it. */
const OUT_OF_CONTEXT = new RegExp(
  [
    'context_length_exceeded', // OpenAI
    'exceeds the context window',
    'maximum context length', // OpenAI, vLLM, SGLang
    'longer than the maximum model length', // vLLM
    'too long to fit into the model',
    'context length is only',
    'max_tokens must be at least 1, got',
    "longer than the model's context length", // SGLang
    'exceeds the maximum allowed length',
    'prompt is too long',
    'exceed_context_size_error', // llama.cpp
    'exceeds the available context size',
    'larger than the max context size',
  ].join('|'),
  'i',
);

/** An endpoint gave no completion. `status` is absent where it gave no answer at all. */
export class ModelError extends Error {
  readonly isOutOfContext: boolean;
  /** `Retry-After` and its like, as they came. */
  readonly retryHeaders: Record<string, string> = {};
  /** The fields of the endpoint's own error. */
  said?: { message?: string; type?: string; param?: string; code?: string | number };
  timedOut = false;

  constructor(
    message: string,
    readonly status?: number,
    body = '',
  ) {
    super(message);
    // A rate limit may speak of tokens too.
    this.isOutOfContext = status !== 429 && OUT_OF_CONTEXT.test(body.replaceAll('\\u0027', "'"));
  }

  get mayPass(): boolean {
    const { status = 500 } = this;
    return !this.isOutOfContext && (status >= 500 || status === 429 || status === 408 || status === 409);
  }
}

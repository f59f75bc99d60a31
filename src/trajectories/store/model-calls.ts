import type { ModelCallRecord } from '../../engine/episodes/recording.js';
import { parseExact, toJson } from '../../protocol/json.js';
import type { ModelCall } from '../../protocol/replies.js';
import type { Fields } from '../../protocol/wire.js';
import { fromDelta, toDelta, type Piece } from './delta.js';
import type { ModelCallRow } from './tables.js';

// Each call repeats most of an earlier one, so it is stored as its difference from the episode's recent calls.

const MAX_BASES = 64;
/** Or three times the largest call, where that is more. */
const MAX_BASE_CHARS = 4 * 2 ** 20;
/** A call that leaves out no more than this of an earlier one's request takes its place. */
const NEGLIGIBLE = 128;
const ROW_OVERHEAD = 100;

interface Base {
  /** The request as JSON, with the model's answer as its last message, where the next request will have it. */
  text: string;
  /** The ids of the prompt and the completion, four characters each. */
  ids: string;
}

interface Kept extends Base {
  /** The length of the text without the answer. */
  asked: number;
}

interface Details {
  step: number;
  dialect: ModelCall['dialect'];
  ms: number;
  /** Left out, with `usage`, where there was no answer. */
  finish?: string | null;
  usage?: Fields;
  error?: string;
  text: Piece[];
  tokens?: { pieces: Piece[]; fresh: string; prompt: number; logprobs: number[] };
  /** Calls that no later one refers to. */
  drop?: number[];
}

/** Turns one episode's calls into rows. */
export class ModelCallWriter {
  private readonly bases = new Map<number, Kept>();
  private readonly dropped: number[] = [];
  private count = 0;

  constructor(
    private readonly trajectory: string,
    private readonly store: (row: ModelCallRow) => Promise<void>,
  ) {}

  async append({ request, response, tokens, ...call }: ModelCallRecord): Promise<void> {
    const base = {
      text: textOf(request, response),
      ids: tokens ? pack(tokens.prompt, tokens.completion) : '',
    };
    const deltaOf = (key: keyof Base) =>
      toDelta(
        base[key],
        [...this.bases].map(([id, earlier]) => [id, earlier[key]]),
      );
    const text = deltaOf('text');
    const ids = deltaOf('ids');
    const details = toJson({
      step: call.afterStep,
      dialect: call.dialect,
      ms: Math.round(call.durationMs * 1000) / 1000,
      finish: response && (response.finish_reason ?? null),
      usage: response?.usage,
      error: call.error,
      text: text.pieces,
      tokens: tokens && {
        pieces: ids.pieces,
        fresh: btoa(ids.fresh),
        prompt: tokens.prompt.length,
        logprobs: tokens.logprobs,
      },
      drop: this.dropped.length > 0 ? this.dropped.splice(0) : undefined,
    } satisfies Details);
    const idx = this.count++;
    const bytes = Buffer.byteLength(details) + Buffer.byteLength(text.fresh) + ROW_OVERHEAD;
    await this.store({ trajectory_id: this.trajectory, idx, bytes, details, fresh: text.fresh });
    // Only now, so that no row depends on one whose write failed.
    const asked = base.text.length - (response ? toJson(response.message).length : 0);
    this.remember(idx, { ...base, asked }, text.pieces);
  }

  private remember(idx: number, base: Kept, pieces: Piece[]): void {
    const { bases } = this;
    const drop = (id: number) => {
      bases.delete(id);
      this.dropped.push(id);
    };
    const copied = new Map<number, number>();
    for (const piece of pieces)
      if (typeof piece !== 'number') copied.set(piece[0], (copied.get(piece[0]) ?? 0) + piece[2]);
    for (const [id, length] of copied) {
      const earlier = bases.get(id);
      const isReplaced = earlier && earlier.asked - length <= NEGLIGIBLE;
      // A call that failed has no ids, so it can't stand in for one that has.
      if (isReplaced && (base.ids || !earlier.ids)) drop(id);
    }
    bases.set(idx, base);

    const sizes = [...bases.values()].map(sizeOf);
    let excess = sizes.reduce((sum, size) => sum + size) - Math.max(MAX_BASE_CHARS, 3 * Math.max(...sizes));
    for (const [id, oldest] of bases) {
      if (excess <= 0 && bases.size <= MAX_BASES) break;
      excess -= sizeOf(oldest);
      drop(id);
    }
  }
}

/** Makes a trajectory's calls whole again. It must be given every row, in order. */
export class ModelCallReader {
  private readonly bases = new Map<number, Base>();

  read({ idx, details: stored, fresh }: ModelCallRow): ModelCall {
    const {
      step,
      dialect,
      ms,
      finish,
      usage,
      error,
      text,
      tokens,
      drop = [],
    } = parseExact(stored) as Details;
    const from = (key: keyof Base) => (id: number) => (this.bases.get(id) as Base)[key];
    const base = {
      text: fromDelta({ pieces: text, fresh }, from('text')),
      ids: tokens ? fromDelta({ pieces: tokens.pieces, fresh: atob(tokens.fresh) }, from('ids')) : '',
    };
    for (const id of drop) this.bases.delete(id);
    this.bases.set(idx, base);

    const request = parseExact(base.text) as ModelCall['request'];
    const ids = unpack(base.ids);
    return {
      index: idx,
      after_step: step,
      dialect,
      request,
      response:
        finish === undefined
          ? undefined
          : { message: request.messages.pop() as Fields, finish_reason: finish, usage },
      tokens: tokens && {
        prompt: ids.slice(0, tokens.prompt),
        completion: ids.slice(tokens.prompt),
        logprobs: tokens.logprobs,
      },
      error,
      duration_ms: ms,
    };
  }
}

/** What changes least comes first, so that a call begins like the last one of its own conversation. */
function textOf(
  { tools, messages, ...options }: ModelCallRecord['request'],
  response: ModelCallRecord['response'],
): string {
  return toJson({ tools, messages: response ? [...messages, response.message] : messages, ...options });
}

function sizeOf({ text, ids }: Base): number {
  return text.length + ids.length;
}

function pack(prompt: number[], completion: number[]): string {
  const ids = new Int32Array(prompt.length + completion.length);
  ids.set(prompt);
  ids.set(completion, prompt.length);
  return Buffer.from(ids.buffer).toString('latin1');
}

function unpack(text: string): number[] {
  const ids = new Int32Array(text.length / 4);
  Buffer.from(ids.buffer).write(text, 'latin1');
  return Array.from(ids);
}

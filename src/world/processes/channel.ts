import { isThenable, type Awaitable } from '../../authoring/hooks.js';
import { messageOf } from '../../protocol/errors.js';

/** A message with no `id` wants no answer. */
export type Asked<Question> = { id?: number; question: Question };
export type Answered<Answer, Notice> = { id: number; answer?: Answer; failure?: string } | { notice: Notice };

/** The asking end of a line to another thread or process. A subclass carries the messages. */
export abstract class Channel<Question, Answer, Notice> {
  /** Why the other end takes no more questions. */
  lost?: Error;
  /** Hears what the other end sends unasked. */
  onNotice?: (notice: Notice) => void;
  private readonly waiting = new Map<
    number,
    { resolve: (answer: Answer) => void; reject: (error: Error) => void }
  >();
  private lastId = 0;

  /** How many answers are awaited. */
  get load(): number {
    return this.waiting.size;
  }

  /** It fits in 32 bits, so that threads can share it. */
  nextId(): number {
    return (this.lastId = (this.lastId % 2 ** 30) + 1);
  }

  ask(question: Question, id = this.nextId()): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.lost) throw this.lost;
      this.send({ id, question });
      this.waiting.set(id, { resolve, reject });
    });
  }

  tell(question: Question): void {
    this.send({ question });
  }

  protected abstract send(message: Asked<Question>): void;

  protected receive(message: Answered<Answer, Notice>): void {
    if ('notice' in message) return this.onNotice?.(message.notice);
    const waiter = this.waiting.get(message.id);
    this.waiting.delete(message.id);
    if (message.failure === undefined) waiter?.resolve(message.answer as Answer);
    else waiter?.reject(new Error(message.failure));
  }

  /** Every question, from those that wait on, is rejected with `cause`. */
  protected lose(cause: Error): void {
    this.lost ??= cause;
    for (const { reject } of this.waiting.values()) reject(this.lost);
    this.waiting.clear();
  }
}

/** The other end's handling of one message. */
export async function answerQuestion<Question, Answer>(
  { id = 0, question }: Asked<Question>,
  answerOf: (question: Question, id: number) => Awaitable<Answer | undefined>,
  send: (message: Answered<Answer, never>) => void,
): Promise<void> {
  try {
    const answer = answerOf(question, id);
    const message = { id, answer: isThenable(answer) ? await answer : answer };
    if (id > 0) send(message);
  } catch (error) {
    send({ id, failure: messageOf(error) });
  }
}

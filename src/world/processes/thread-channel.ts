import { Worker, type MessagePort, type WorkerOptions } from 'node:worker_threads';
import { isThenable, type Awaitable } from '../../authoring/hooks.js';
import { messageOf } from '../../protocol/errors.js';

/** A message with no `id` wants no answer. */
type Asked<Question> = { id?: number; question: Question };
type Answered<Answer, Notice> = { id: number; answer?: Answer; failure?: string } | { notice: Notice };

/** A worker thread that answers questions. It keeps the process alive only while an answer is awaited. */
export class ThreadChannel<Question, Answer, Notice = never> {
  /** Why the thread takes no more questions. */
  lost?: Error;
  /** Hears what the thread sends unasked. */
  onNotice?: (notice: Notice) => void;
  /** Hears that the thread has crashed or exited, before any question is rejected. */
  onFailure?: (error: NodeJS.ErrnoException) => void;
  private readonly worker: Worker;
  private readonly exited: Promise<unknown>;
  private readonly waiting = new Map<
    number,
    { resolve: (answer: Answer) => void; reject: (error: Error) => void }
  >();
  private lastId = 0;

  constructor(entry: URL, options: WorkerOptions) {
    const fail = (error: Error) => {
      if (!this.lost) this.onFailure?.(error);
      void this.close(error);
    };
    this.worker = new Worker(entry, options)
      .on('message', (message: Answered<Answer, Notice>) => this.receive(message))
      .on('error', fail)
      .on('exit', (code) => fail(new Error(`its thread exited with code ${code}`)));
    this.exited = new Promise((resolve) => this.worker.once('exit', resolve));
  }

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
      this.worker.postMessage({ id, question } satisfies Asked<Question>);
      if (this.waiting.set(id, { resolve, reject }).size === 1) this.worker.ref();
    });
  }

  tell(question: Question): void {
    this.worker.postMessage({ question } satisfies Asked<Question>);
  }

  /** Ends the thread. Every question, from those that wait on, is rejected with `cause`. */
  async close(cause = new Error('its thread was stopped')): Promise<void> {
    this.lost ??= cause;
    for (const { reject } of this.waiting.values()) reject(this.lost);
    this.waiting.clear();
    void this.worker.terminate();
    await this.exited;
  }

  private receive(message: Answered<Answer, Notice>): void {
    if ('notice' in message) return this.onNotice?.(message.notice);
    const waiter = this.waiting.get(message.id);
    if (this.waiting.delete(message.id) && this.waiting.size === 0) this.worker.unref();
    if (message.failure === undefined) waiter?.resolve(message.answer as Answer);
    else waiter?.reject(new Error(message.failure));
  }
}

/** The thread's side of a `ThreadChannel`. Gives the function that sends a notice. */
export function answerQuestions<Question, Answer, Notice = never>(
  port: MessagePort,
  answerOf: (question: Question, id: number) => Awaitable<Answer | undefined>,
): (notice: Notice) => void {
  const send = (message: Answered<Answer, Notice>) => port.postMessage(message);
  const receive = async ({ id = 0, question }: Asked<Question>) => {
    try {
      const answer = answerOf(question, id);
      const message = { id, answer: isThenable(answer) ? await answer : answer };
      if (id > 0) send(message);
    } catch (error) {
      send({ id, failure: messageOf(error) });
    }
  };
  port.on('message', (message: Asked<Question>) => void receive(message));
  return (notice) => send({ notice });
}

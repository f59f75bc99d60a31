import { Worker, type MessagePort, type WorkerOptions } from 'node:worker_threads';
import type { Awaitable } from '../../authoring/hooks.js';
import { answerQuestion, Channel, type Answered, type Asked } from './channel.js';

/** A worker thread that answers questions. It keeps the process alive only while an answer is awaited. */
export class ThreadChannel<Question, Answer, Notice = never> extends Channel<Question, Answer, Notice> {
  /** Hears that the thread has crashed or exited, before any question is rejected. */
  onFailure?: (error: NodeJS.ErrnoException) => void;
  private readonly worker: Worker;
  private readonly exited: Promise<unknown>;

  constructor(entry: URL, options: WorkerOptions) {
    super();
    const fail = (error: Error) => {
      if (!this.lost) this.onFailure?.(error);
      void this.close(error);
    };
    this.worker = new Worker(entry, options)
      .on('message', (message: Answered<Answer, Notice>) => {
        const wasAwaited = this.load > 0;
        this.receive(message);
        if (wasAwaited && this.load === 0) this.worker.unref();
      })
      .on('error', fail)
      .on('exit', (code) => fail(new Error(`its thread exited with code ${code}`)));
    this.exited = new Promise((resolve) => this.worker.once('exit', resolve));
  }

  /** Ends the thread, and rejects every question with `cause`. */
  async close(cause = new Error('its thread was stopped')): Promise<void> {
    this.lose(cause);
    void this.worker.terminate();
    await this.exited;
  }

  protected send(message: Asked<Question>): void {
    this.worker.postMessage(message);
    if (message.id && this.load === 0) this.worker.ref();
  }
}

/** The thread's side of a `ThreadChannel`. Gives the function that sends a notice. */
export function answerQuestions<Question, Answer, Notice = never>(
  port: MessagePort,
  answerOf: (question: Question, id: number) => Awaitable<Answer | undefined>,
): (notice: Notice) => void {
  const send = (message: Answered<Answer, Notice>) => port.postMessage(message);
  port.on('message', (message: Asked<Question>) => void answerQuestion(message, answerOf, send));
  return (notice) => send({ notice });
}

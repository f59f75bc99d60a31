import { Environment, sequence, Tool, weightedSum, type ResetContext } from 'openenv-nest';
import { z } from 'zod';

const Task = z.object({ question: z.string(), answer: z.string() });
const Answer = z.object({ text: z.string() });
type Attempt = { text: string; answer: string };

const rubric = sequence<Attempt>({
  correct: ({ text, answer }) => text.includes(answer),
  style: weightedSum({
    brief: [0.75, ({ text }) => text.length <= 40],
    calm: [0.25, ({ text }) => !text.includes('!')],
  }),
});

@Environment({
  name: 'quiz',
  maxSteps: 1,
  tasks: {
    schema: Task,
    splits: {
      train: new URL('quiz.jsonl', import.meta.url),
      test: [{ question: 'What is the capital of Laos?', answer: 'Vientiane' }],
    },
  },
})
export default class Quiz {
  private attempt: Attempt = { text: '', answer: '' };

  reset({ task }: ResetContext<z.infer<typeof Task>>) {
    this.attempt.answer = task.answer;
    return { question: task.question };
  }

  @Tool({ description: 'Answer the question.', input: Answer })
  answer({ text }: z.infer<typeof Answer>) {
    this.attempt.text = text;
  }

  async score() {
    return { ...(await rubric(this.attempt)), done: true };
  }
}

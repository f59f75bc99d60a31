import { Environment, Tool, type ResetContext } from 'openenv-nest';
import { z } from 'zod';

// The columns of train.csv and test.csv. TSV, Parquet and JSON files work too.
const Task = z.object({ question: z.string(), answer: z.string(), topic: z.string().optional() });
const Answer = z.object({ text: z.string().max(1000).describe('The answer alone, with no explanation.') });

const plain = (text: string) => text.trim().toLowerCase().replace(/\.$/, '');

@Environment({
  name: 'questions',
  description: 'Answer a question.',
  maxSteps: 3,
  tasks: {
    schema: Task,
    splits: { train: new URL('train.csv', import.meta.url), test: new URL('test.csv', import.meta.url) },
    // With this, `check` proves that each task can be solved.
    solution: ({ answer }: z.infer<typeof Task>) => [{ tool_name: 'answer', arguments: { text: answer } }],
  },
})
export default class Questions {
  private expected = '';
  private given?: string;

  reset({ task }: ResetContext<z.infer<typeof Task>>) {
    this.expected = task.answer;
    return { question: task.question };
  }

  @Tool({ description: 'Give your final answer.', input: Answer })
  answer({ text }: z.infer<typeof Answer>) {
    this.given = text;
    return 'Noted.';
  }

  // The whole answer must match, or a list of guesses would earn the reward.
  score() {
    if (this.given === undefined) return { reward: 0 };
    return { reward: plain(this.given) === plain(this.expected) ? 1 : 0, done: true };
  }
}

import { Environment, Tool, type ResetContext } from 'openenv-nest';
import { z } from 'zod';

const Operation = z.enum(['add', 'subtract', 'multiply', 'divide']);
const Answer = z.object({ operation: Operation });
type Task = { question: string; answer: z.infer<typeof Operation> };

const NAMES = ['Ana', 'Ben', 'Chloe', 'Dev', 'Emma', 'Farid', 'Grace', 'Hugo', 'Ivy', 'Jon'];
const THINGS = ['apples', 'pencils', 'stamps', 'marbles', 'books', 'shells', 'coins'];

// `a` is always a multiple of `b`, so the numbers say nothing about the operation.
const TEMPLATES: [Task['answer'], (who: string, things: string, a: number, b: number) => string][] = [
  ['add', (who, things, a, b) => `${who} has ${a} ${things} and buys ${b} more. How many are there now?`],
  [
    'add',
    (who, things, a, b) =>
      `${who} found ${a} ${things} on Monday and ${b} on Tuesday. How many is that in all?`,
  ],
  ['subtract', (who, things, a, b) => `${who} has ${a} ${things} and gives away ${b}. How many are left?`],
  ['subtract', (who, things, a, b) => `${who} had ${a} ${things} but lost ${b} of them. How many remain?`],
  [
    'multiply',
    (who, things, a, b) => `${who} has ${b} boxes with ${a} ${things} in each. How many ${things} are there?`,
  ],
  [
    'multiply',
    (who, things, a, b) => `${who} collects ${a} ${things} every day for ${b} days. How many is that?`,
  ],
  [
    'divide',
    (who, things, a, b) => `${who} shares ${a} ${things} equally among ${b} friends. How many does each get?`,
  ],
  [
    'divide',
    (who, things, a, b) => `${who} splits ${a} ${things} into ${b} equal piles. How many are in one pile?`,
  ],
];

/** 600 different problems. The stride has no factor in common with the 4,480 ways to fill a template. */
const problems = Array.from({ length: 600 }, (_, index): Task => {
  const [answer, write] = TEMPLATES[index % TEMPLATES.length]!;
  const way = (index * 1763) % 4480;
  const b = 2 + (Math.floor(way / 70) % 8);
  const a = b * (2 + Math.floor(way / 560));
  return { question: write(NAMES[Math.floor(way / 7) % 10]!, THINGS[way % 7]!, a, b), answer };
});

@Environment({
  name: 'operations',
  description: 'Name the operation that solves a word problem.',
  maxSteps: 1,
  tasks: {
    splits: {
      train: problems.slice(0, 400),
      validation: problems.slice(400, 500),
      test: problems.slice(500),
    },
  },
})
export default class Operations {
  private expected?: Task['answer'];
  private correct = false;

  reset({ task }: ResetContext<Task>) {
    this.expected = task.answer;
    return { question: task.question };
  }

  @Tool({ description: 'Name the operation.', input: Answer })
  answer({ operation }: z.infer<typeof Answer>) {
    this.correct = operation === this.expected;
  }

  score() {
    return { reward: this.correct ? 1 : 0, done: true };
  }
}

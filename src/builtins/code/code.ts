import { existsSync } from 'node:fs';
import { z } from 'zod';
import {
  Environment,
  Sandbox,
  StartupError,
  Tool,
  type ResetContext,
  type ToolContext,
} from '../../authoring.js';
import { passes } from './grader.js';
import { CodeTasks, publicPart, type CodeTask } from './tasks.js';

const Source = z.object({ code: z.string().max(1_000_000).describe('Python 3 source code.') });
type Source = z.infer<typeof Source>;

const PYTHON = { provide: 'python', useFactory: requirePython };

function requirePython(): void {
  if (['/usr/bin/python3', '/usr/local/bin/python3'].some(existsSync)) return;
  throw new StartupError(
    'The code environment needs bubblewrap, and a python3 in /usr/bin or /usr/local/bin: on Debian or Ubuntu, "apt install bubblewrap python3".',
  );
}

@Environment({
  name: 'code',
  description: 'Write a Python function that passes hidden tests.',
  maxSteps: 30,
  sandbox: { outputBytes: 64 * 1024 },
  tasks: CodeTasks,
  providers: [CodeTasks, PYTHON],
})
export default class Code {
  private task!: CodeTask;
  private passed?: boolean;
  private fault?: Error;

  constructor(private readonly sandbox: Sandbox) {}

  reset({ task }: ResetContext<CodeTask>) {
    this.task = task;
    return {
      instructions:
        'Complete this function. Try code with run_python, and then submit the whole module, with its imports.',
      ...publicPart(task),
    };
  }

  @Tool({
    description:
      'Run a Python program for up to 10 seconds, with no network. Its files last, and its variables do not.',
    input: Source,
  })
  run_python({ code }: Source, { signal }: ToolContext) {
    return this.sandbox.exec(['python3', '-'], { stdin: code, signal });
  }

  @Tool({
    description: 'Hand in the whole module, which ends the episode. Its function must return plain values.',
    input: Source,
    mode: 'simulation',
  })
  async submit({ code }: Source, { signal }: ToolContext) {
    this.passed = await passes(this.sandbox, this.task, code, signal).catch((error: unknown) => {
      this.fault = error as Error;
      return undefined;
    });
    return 'Submitted.';
  }

  score() {
    // A task that can't be judged ends its episode in an error, where a 0 would blame the policy.
    if (this.fault) throw this.fault;
    return { reward: this.passed ? 1 : 0, done: this.passed !== undefined };
  }
}

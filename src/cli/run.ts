import { CommanderError } from 'commander';
import { describeFailure } from '../assembly/describe-failure.js';
import { EXIT, Interrupted } from './output.js';
import { createProgram } from './program.js';

/** Runs one command, and leaves its outcome in `process.exitCode`. A server that goes on serving leaves none. */
export async function run(args: string[]): Promise<void> {
  const program = createProgram();
  try {
    await program.parseAsync(args, { from: 'user' });
    if (program.args[0] !== 'serve') process.exitCode ??= EXIT.ok;
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    else if (!(error instanceof Interrupted)) {
      const message = describeFailure(error);
      if (args.includes('--json')) console.log(JSON.stringify({ error: message }));
      console.error(`openenv-nest: ${message}`);
      process.exitCode = EXIT.failed;
    }
  }
}

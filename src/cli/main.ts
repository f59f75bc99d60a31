#!/usr/bin/env node
import { CommanderError } from 'commander';
import { describeFailure } from '../assembly/describe-failure.js';
import { EXIT, flushOutput } from './output.js';
import { program } from './program.js';

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  else {
    const message = describeFailure(error);
    if (process.argv.includes('--json')) console.log(JSON.stringify({ error: message }));
    console.error(`openenv-nest: ${message}`);
    process.exitCode = EXIT.failed;
  }
}
// An author's provider may have left a connection or a timer open.
if (program.args[0] !== 'serve' || process.exitCode !== undefined) {
  await flushOutput();
  process.exit();
}

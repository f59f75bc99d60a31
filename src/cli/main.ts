#!/usr/bin/env node
import '../world/clock/stand-ins.js';
import { flushOutput } from './output.js';
import { run } from './run.js';

await run(process.argv.slice(2));
// An author's provider may have left a connection or a timer open.
if (process.exitCode !== undefined) {
  await flushOutput();
  process.exit();
}

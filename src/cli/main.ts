#!/usr/bin/env node
import '../world/clock/stand-ins.js';
import { enableCompileCache } from '../assembly/compile-cache.js';
import { flushOutput } from './output.js';

enableCompileCache();
// A static import would be compiled before the cache is on.
const { run } = await import('./run.js');
await run(process.argv.slice(2));
// An author's provider may have left a connection or a timer open.
if (process.exitCode !== undefined) {
  await flushOutput();
  process.exit();
}

import './world/clock/stand-ins.js';
import { describeFailure } from './assembly/describe-failure.js';
import { serve } from './assembly/serve.js';

try {
  await serve();
} catch (error) {
  console.error(`openenv-nest can't start: ${describeFailure(error)}`);
  process.exit(1);
}

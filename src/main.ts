import './world/clock/stand-ins.js';
import { enableCompileCache } from './assembly/compile-cache.js';

enableCompileCache();
// A static import would be compiled before the cache is on.
const { describeFailure } = await import('./assembly/describe-failure.js');
const { serve } = await import('./assembly/serve.js');

try {
  await serve();
} catch (error) {
  console.error(`openenv-nest can't start: ${describeFailure(error)}`);
  process.exit(1);
}

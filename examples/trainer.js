// Plays one episode of the counter. Usage: node trainer.js http://trainer:TOKEN@127.0.0.1:8000
import { callTool, GenericEnvClient } from 'openenv-nest/client';

const env = new GenericEnvClient({ baseUrl: process.argv[2] });
const { observation } = await env.reset({ seed: 1 });
const { reward, done } = await env.step(callTool('add', { n: observation.target }));
console.log(reward, done);
await env.close();

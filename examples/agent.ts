import { Environment } from 'openenv-nest';
import Counter from './counter.js';

@Environment({
  name: 'agent',
  harness: {
    command: 'qwen',
    args: ['--acp', '--auth-type', 'openai'],
    env: { OPENAI_BASE_URL: '${MODEL_URL}', OPENAI_API_KEY: '${MODEL_KEY}', OPENAI_MODEL: 'policy' },
  },
})
export default class Agent extends Counter {}

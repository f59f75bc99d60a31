import { fixture } from './server.js';

/** The variable that gives an environment a harness whose every move comes from the model. */
export const LOOPING = {
  OPENENV_HARNESS: JSON.stringify({
    command: process.execPath,
    args: [fixture('looping-agent.js')],
    env: { MODEL_URL: '${MODEL_URL}', MODEL_KEY: '${MODEL_KEY}' },
  }),
};

// The helpdesk with no step limit. `APP` replaces options of `app`.
import { Environment } from 'openenv-nest';
import { environmentOptionsOf } from '../dist/authoring/decorators.js';
import Helpdesk from '../examples/helpdesk/environment.ts';

const options = environmentOptionsOf(Helpdesk);

@Environment({
  ...options,
  maxSteps: undefined,
  app: { ...options.app, ...JSON.parse(process.env.APP ?? '{}') },
})
export default class extends Helpdesk {}

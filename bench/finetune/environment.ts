// The helpdesk with the drafted tasks, which are in the working directory.
import { resolve } from 'node:path';
import { Environment } from 'openenv-nest';
import { environmentOptionsOf } from '../../dist/authoring/decorators.js';
import Helpdesk from '../../examples/helpdesk/environment.ts';

const options = environmentOptionsOf(Helpdesk);
const splits = {
  train: resolve('shown.jsonl'),
  new_tasks: resolve('new-tasks.jsonl'),
  new_shapes: resolve('tasks/test.jsonl'),
};

@Environment({ ...options, tasks: { ...options.tasks, splits } })
export default class extends Helpdesk {}

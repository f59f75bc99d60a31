import { Injectable } from '@nestjs/common';
import type { Tasks } from '../../authoring/tasks/tasks.js';
import { Definition } from '../../engine/definition/definition.js';
import { OpenEnvError, quote } from '../../protocol/errors.js';
import type { Split, TaskCount, TaskView, TaskViews } from '../../protocol/replies.js';
import { BodyShape } from '../http/body.js';
import { HttpCall } from '../http/http-call.js';
import { Route } from '../http/route.js';

const SPLIT = new BodyShape(async () => (await import('./bodies.js')).SplitBody);
const TASK = new BodyShape(async () => (await import('./bodies.js')).TaskBody);
const RANGE = new BodyShape(async () => (await import('./bodies.js')).RangeBody);

/** OpenEnv's task routes. They show each task's public view. */
@Injectable()
export class TasksController {
  constructor(private readonly definition: Definition) {}

  @Route('GET', '/list_environments', { summary: "The environment's name, in a list" })
  environments(): string[] {
    return [this.definition.name];
  }

  @Route('GET', '/:env/splits', { summary: 'List the splits' })
  splits(http: HttpCall): Split[] {
    return this.tasksOf(http).names.map((name) => ({
      name,
      type: name === 'train' || name === 'test' ? name : 'validation',
    }));
  }

  @Route('POST', '/:env/tasks', { summary: "List a split's tasks", body: SPLIT })
  async list(http: HttpCall) {
    return {
      tasks: this.tasksOf(http).views((await SPLIT.read(http)).split),
      env_name: this.definition.name,
    };
  }

  @Route('POST', '/:env/num_tasks', { summary: "Count a split's tasks", body: SPLIT })
  async count(http: HttpCall): Promise<TaskCount> {
    return { num_tasks: this.tasksOf(http).count((await SPLIT.read(http)).split) };
  }

  @Route('POST', '/:env/task', { summary: 'Get one task', body: TASK })
  async one(http: HttpCall): Promise<TaskView> {
    const tasks = this.tasksOf(http);
    const { split, index } = await TASK.read(http);
    return { task: tasks.view(split, index) };
  }

  @Route('POST', '/:env/task_range', { summary: 'Get a slice of a split', body: RANGE })
  async range(http: HttpCall): Promise<TaskViews | { digests: string[] }> {
    const tasks = this.tasksOf(http);
    const { split, start, stop, digests } = await RANGE.read(http);
    if (digests) return { digests: tasks.digests(split, start ?? undefined, stop ?? undefined) };
    return { tasks: tasks.views(split, start ?? undefined, stop ?? undefined) };
  }

  private tasksOf({ params }: HttpCall): Tasks {
    const { name, tasks } = this.definition;
    const env = params.env ?? name;
    if (env.toLowerCase() !== name.toLowerCase()) {
      throw new OpenEnvError('not_found', `Unknown environment ${quote(env)}. This server has ${name}.`);
    }
    if (!tasks) throw new OpenEnvError('not_implemented', `${name} has no tasks.`);
    return tasks;
  }
}

import { Param, Req } from '@nestjs/common';
import { IsInt, IsOptional, IsString } from 'class-validator';
import type { FastifyRequest } from 'fastify';
import type { Tasks } from '../../authoring/tasks/tasks.js';
import { Definition } from '../../engine/registry/definition.js';
import { OpenEnvError, quote } from '../../protocol/errors.js';
import { BodyShape } from '../http/body.js';
import { GuardedController, Route } from '../http/route.js';

class SplitBody {
  @IsString()
  split!: string;
}

class TaskBody extends SplitBody {
  @IsInt()
  index!: number;
}

class RangeBody extends SplitBody {
  @IsOptional()
  @IsInt()
  start?: number | null;

  @IsOptional()
  @IsInt()
  stop?: number | null;
}

const SPLIT = new BodyShape(SplitBody);
const TASK = new BodyShape(TaskBody);
const RANGE = new BodyShape(RangeBody);

/** OpenEnv's task routes. They show each task's public view. */
@GuardedController()
export class TasksController {
  constructor(private readonly definition: Definition) {}

  @Route('GET', '/list_environments', { summary: "The environment's name, in a list" })
  environments(): string[] {
    return [this.definition.name];
  }

  @Route('GET', '/:env/splits', { summary: 'List the splits' })
  splits(@Param('env') env: string) {
    return this.tasksOf(env).names.map((name) => ({
      name,
      type: name === 'train' || name === 'test' ? name : 'validation',
    }));
  }

  @Route('POST', '/:env/tasks', { summary: "List a split's tasks", body: SPLIT.jsonSchema })
  async list(@Param('env') env: string, @Req() request: FastifyRequest) {
    return {
      tasks: this.tasksOf(env).views((await SPLIT.read(request)).split),
      env_name: this.definition.name,
    };
  }

  @Route('POST', '/:env/num_tasks', { summary: "Count a split's tasks", body: SPLIT.jsonSchema })
  async count(@Param('env') env: string, @Req() request: FastifyRequest) {
    return { num_tasks: this.tasksOf(env).count((await SPLIT.read(request)).split) };
  }

  @Route('POST', '/:env/task', { summary: 'Get one task', body: TASK.jsonSchema })
  async one(@Param('env') env: string, @Req() request: FastifyRequest) {
    const tasks = this.tasksOf(env);
    const { split, index } = await TASK.read(request);
    return { task: tasks.view(split, index) };
  }

  @Route('POST', '/:env/task_range', { summary: 'Get a slice of a split', body: RANGE.jsonSchema })
  async range(@Param('env') env: string, @Req() request: FastifyRequest) {
    const tasks = this.tasksOf(env);
    const { split, start, stop } = await RANGE.read(request);
    return { tasks: tasks.views(split, start ?? undefined, stop ?? undefined) };
  }

  private tasksOf(env: string): Tasks {
    const { name, tasks } = this.definition;
    if (env.toLowerCase() !== name.toLowerCase()) {
      throw new OpenEnvError('not_found', `Unknown environment ${quote(env)}. This server has ${name}.`);
    }
    if (!tasks) throw new OpenEnvError('not_implemented', `${name} has no tasks.`);
    return tasks;
  }
}

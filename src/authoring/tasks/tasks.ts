import { createHash } from 'node:crypto';
import {
  describeIssues,
  invalid,
  messageOf,
  OpenEnvError,
  quote,
  StartupError,
} from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import { isFields, type Fields, type Seed } from '../../protocol/wire.js';
import { entriesOf, isForComparing } from '../changes/answer.js';
import { pathOf } from '../data-file.js';
import type { Awaitable } from '../hooks.js';
import { createRng } from '../rng.js';
import { compileSchema } from '../schemas/compile-schema.js';
import type { Checked, Schema, Validator } from '../schemas/schema.js';
import type { PlacedTask } from './placed-task.js';
import { readTaskFile } from './task-file.js';

/** An environment's tasks. A task is a JSON object. */
export interface TaskSet<Task = unknown> {
  /** By name: a list of tasks, or a JSON, JSON Lines, CSV, TSV or Parquet file. The first split is the default. */
  splits: Record<string, readonly Task[] | string | URL>;
  /** Checks every task at start, and each inline task at its reset. */
  schema?: Schema<Task>;
  /** What the task routes show of a task. By default, every field but `answer`. */
  view?(task: Task): unknown;
  /** The actions that solve a task, by which `check` proves it. The argument `{ $result: '0.id' }` is that path in the first call's result. */
  solution?(task: Task): Awaitable<readonly object[]>;
  /** Tables and columns that may change freely in every task, as in `['session', 'user.updatedAt']`. */
  ignore?: readonly string[];
}

/** A provider that gives the tasks, where they depend on settings or on other providers. */
export interface TaskProvider<Task = unknown> {
  tasks(): Awaitable<TaskSet<Task>>;
}

/** `source` is the task as it was written, which is what gets stored; `value` is what its schema made of it. */
interface Entry {
  source: unknown;
  value: unknown;
}

export interface ChosenTask {
  split?: string;
  index?: number;
  task: unknown;
}

/** The loaded splits. */
export class Tasks {
  private readonly splits = new Map<string, Entry[]>();
  private readonly values = new WeakMap<object, unknown>();
  private readonly validator?: Validator;

  /** With no splits: it takes only the tasks that a reset brings. */
  constructor(private readonly set: TaskSet) {
    if (set.solution !== undefined && typeof set.solution !== 'function')
      throw new StartupError('tasks.solution must be a function that gives the actions for a task.');
    const { ignore = [] } = set;
    if (!Array.isArray(ignore) || ignore.some((name) => typeof name !== 'string'))
      throw new StartupError(
        "tasks.ignore must be a list of tables and columns, such as ['session', 'user.updatedAt'].",
      );
    this.validator = set.schema && compileSchema(set.schema, 'data', 'The task schema');
  }

  static async load(set: TaskSet): Promise<Tasks> {
    const tasks = new Tasks(set);
    const splits = Object.entries(set.splits ?? {});
    if (splits.length === 0) throw new StartupError('tasks needs splits, as in { splits: { train: […] } }.');
    for (const [name, source] of splits) {
      const inFile = typeof source === 'string' || source instanceof URL;
      const inCode: boolean = Array.isArray(source);
      if (!inFile && !inCode)
        throw new StartupError(`Split ${quote(name)} must be a list of tasks, or the path of a file.`);
      const placed = inFile
        ? await readTaskFile(source, tasks.jsonSchema)
        : source.map((task, index) => ({ task, place: `Split ${quote(name)}, task ${index}` }));
      if (placed.length === 0)
        throw new StartupError(`Split ${quote(name)} has no tasks${inFile ? ` in ${String(source)}` : ''}.`);
      const entries: Entry[] = [];
      for (const each of placed) entries.push(await tasks.admit(each));
      tasks.splits.set(name, entries);
    }
    return tasks;
  }

  get names(): string[] {
    return [...this.splits.keys()];
  }

  get jsonSchema(): Fields | undefined {
    return this.validator?.jsonSchema;
  }

  get hasSolutions(): boolean {
    return this.set.solution !== undefined;
  }

  async solutionOf(task: unknown): Promise<unknown> {
    return this.set.solution?.(await this.valueOf(task));
  }

  /** Undefined for a split that is a list in code. */
  fileOf(split: string): string | undefined {
    const source = this.set.splits[split];
    return typeof source === 'string' || source instanceof URL ? pathOf(source) : undefined;
  }

  count(split: string): number {
    return this.split(split).length;
  }

  /** Public views, sliced as Python slices. */
  views(split: string, start?: number, stop?: number): unknown[] {
    return this.split(split)
      .slice(start, stop)
      .map((entry) => this.viewOf(entry));
  }

  digests(split: string, start?: number, stop?: number): string[] {
    return this.split(split)
      .slice(start, stop)
      .map(({ source }) => digestOf(source));
  }

  view(split: string, index: number): unknown {
    return this.viewOf(this.entry(split, index));
  }

  /** With no index the seed picks, from a sequence of its own, so naming the same task gives the same episode. */
  choose(seed: Seed, split = this.names[0] ?? '', index?: number): ChosenTask {
    index ??= createRng(`task:${seed}`).int(0, this.count(split) - 1);
    return { split, index, task: this.entry(split, index).source };
  }

  /** What `reset` gets for a task from a split, from a caller or from the store. */
  async valueOf(task: unknown): Promise<unknown> {
    if (isFields(task) && this.values.has(task)) return this.values.get(task);
    const checked = await this.check(task);
    if (checked.issues) throw invalid('task', checked.issues);
    return deepFreeze(checked.value);
  }

  private async admit({ task, place }: PlacedTask): Promise<Entry> {
    const checked = await this.check(task);
    if (checked.issues) throw new StartupError(`${place}: ${describeIssues(checked.issues)}`);
    this.values.set(task as object, deepFreeze(checked.value));
    return { source: task, value: checked.value };
  }

  private check(task: unknown): Awaitable<Checked> {
    if (!isFields(task))
      return { issues: [{ type: 'object_type', loc: [], msg: 'a task must be an object' }] };
    try {
      if (isForComparing(task.answer)) entriesOf(task.answer);
    } catch (error) {
      return { issues: [{ type: 'value_error', loc: [], msg: messageOf(error) }] };
    }
    return this.validator ? this.validator.check(task) : { value: task };
  }

  private viewOf({ value }: Entry): unknown {
    if (this.set.view) return this.set.view(value);
    // A file made from a spreadsheet may well say "Answer".
    return Object.fromEntries(
      Object.entries(value as object).filter(([key]) => !/^\s*answer\s*$/i.test(key)),
    );
  }

  private split(name: string): Entry[] {
    const entries = this.splits.get(name);
    if (entries) return entries;
    throw new OpenEnvError(
      'bad_request',
      `Unknown split ${quote(name)}. The splits are ${this.names.join(', ')}.`,
    );
  }

  private entry(split: string, index: number): Entry {
    const entries = this.split(split);
    const entry = entries[index];
    if (entry) return entry;
    throw new OpenEnvError(
      'bad_request',
      `Invalid task index ${index}: split ${quote(split)} has indexes 0 to ${entries.length - 1}.`,
    );
  }
}

/** It changes with a task's content, answer included, and not with the order of its keys. */
export function digestOf(task: unknown): string {
  const sorted = (_key: string, value: unknown) =>
    isFields(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return createHash('sha256').update(toJson(task, sorted)).digest('hex').slice(0, 16);
}

function deepFreeze<T>(value: T, seen = new Set<unknown>()): T {
  if (typeof value === 'object' && value !== null && !seen.has(value) && !ArrayBuffer.isView(value)) {
    seen.add(value);
    for (const inner of Object.values(Object.freeze(value))) deepFreeze(inner, seen);
  }
  return value;
}

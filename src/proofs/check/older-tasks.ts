import { basename, dirname, join, relative } from 'node:path';
import { ANSWER_VERSION } from '../../authoring/changes/answer-version.js';
import { isForComparing } from '../../authoring/changes/answer.js';
import type { Tasks } from '../../authoring/tasks/tasks.js';
import { objectOf, type Fields } from '../../protocol/wire.js';
import { resetsOf } from './solutions.js';

/** Says how to bring up to date each split whose answers are for `compareChanges` and have no version. */
export function olderTasksIn(tasks: Tasks, environment: string): string[] {
  const older = resetsOf(tasks).filter(({ task }) => isForComparing(task?.answer) && !task.answer.version);
  const advice = tasks.names.flatMap((split) => {
    const own = older.filter(({ reset }) => reset.split === split);
    if (own.length === 0) return [];
    const file = tasks.fileOf(split);
    return file && own.every(({ task }) => isDraft(objectOf(task)))
      ? rebuilding(file, environment)
      : `${split}: add version: ${ANSWER_VERSION} to each answer, with the changes that it must make in those tables`;
  });
  return [...new Set(advice)];
}

function isDraft({ request, answer }: Fields): boolean {
  return typeof request === 'string' && Array.isArray(objectOf(answer).calls);
}

function rebuilding(file: string, environment: string): string {
  const build = (drafts: string, out: string) =>
    `npx openenv-nest tasks build ${[environment, drafts, '--out', out].map(shellWord).join(' ')}`;
  const folder = relative('.', dirname(file)) || '.';
  const name = basename(file);
  const suffix = `-v${ANSWER_VERSION}`;
  if (name === 'train.jsonl' || name === 'test.jsonl') {
    const out = /(^|\/)\.\.?$/.test(folder) ? join(folder, `tasks${suffix}`) : folder + suffix;
    return `to build the tasks in ${folder} again, each in its split, run: ${build(folder, out)}`;
  }
  const out = join(folder, name.replace(/\..*/, '') + suffix);
  return `to build ${name} again, as ${join(out, 'train.jsonl')}, run: ${build(join(folder, name), out)} --test 0`;
}

function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}

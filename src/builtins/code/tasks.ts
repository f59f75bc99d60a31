import { Injectable } from '@nestjs/common';
import { ConfigService } from '@nestjs/config';
import { z } from 'zod';
import type { TaskProvider, TaskSet } from '../../authoring.js';

const CodeTask = z.looseObject({
  task_id: z.union([z.string(), z.number()]).optional(),
  prompt: z.string(),
  entry_point: z.string().regex(/^[\p{L}_][\p{L}\p{N}_]*$/u, 'expected the name of a function'),
  test: z.string().regex(/^def\s+check\b/m, 'expected code that defines check(candidate)'),
  canonical_solution: z.string().optional(),
});

/** A task in HumanEval's form. */
export type CodeTask = z.infer<typeof CodeTask>;

export const publicPart = ({ task_id, prompt, entry_point }: CodeTask) => ({ task_id, prompt, entry_point });

function solution({ prompt, canonical_solution }: CodeTask) {
  if (canonical_solution === undefined) throw new Error('the task has no canonical_solution');
  return [{ tool_name: 'submit', arguments: { code: prompt + canonical_solution } }];
}

function own(signature: string, doc: string, body: string[], cases: [string, string][]): CodeTask {
  const [entry_point = ''] = signature.split('(');
  const indented = (lines: string[]) => lines.map((line) => `    ${line}\n`).join('');
  return {
    task_id: entry_point,
    prompt: `def ${signature}:\n    """${doc}"""\n`,
    entry_point,
    canonical_solution: indented(body),
    test: `def check(candidate):\n${indented(cases.map(([args, value]) => `assert candidate(${args}) == ${value}`))}`,
  };
}

const OWN = [
  own(
    'run_lengths(text: str) -> list[tuple[str, int]]',
    "Give each run of equal characters with its length: 'aab' gives [('a', 2), ('b', 1)].",
    ['from itertools import groupby', 'return [(key, len(list(run))) for key, run in groupby(text)]'],
    [
      ["''", '[]'],
      ["'z'", "[('z', 1)]"],
      ["'aabaaa'", "[('a', 2), ('b', 1), ('a', 3)]"],
      ["'  é'", "[(' ', 2), ('é', 1)]"],
    ],
  ),
  own(
    'split_bill(cents: int, people: int) -> list[int]',
    'Share the cents as evenly as whole cents allow, with the larger shares first.',
    ['share, rest = divmod(cents, people)', 'return [share + (i < rest) for i in range(people)]'],
    [
      ['100, 3', '[34, 33, 33]'],
      ['0, 2', '[0, 0]'],
      ['2, 4', '[1, 1, 0, 0]'],
      ['10**20 + 1, 2', '[5 * 10**19 + 1, 5 * 10**19]'],
    ],
  ),
  own(
    'free_minutes(busy: list[tuple[int, int]]) -> int',
    'Count the minutes from 0 up to 1440 in no (start, end) of busy. An end is not included, and spans may overlap.',
    ['return sum(all(not start <= m < end for start, end in busy) for m in range(1440))'],
    [
      ['[]', '1440'],
      ['[(60, 120), (90, 150)]', '1350'],
      ['[(1400, 1500), (5, 5)]', '1400'],
      ['[(0, 1440), (3, 4)]', '0'],
    ],
  ),
  own(
    'newest(versions: list[str]) -> str | None',
    "Give the highest of versions such as '1.10.2', whose parts are compared as numbers, or None if there is none.",
    ["return max(versions, key=lambda each: [int(part) for part in each.split('.')], default=None)"],
    [
      ['[]', 'None'],
      ["['1.9.0', '1.10.0', '1.2.30']", "'1.10.0'"],
      ["['2.0.0', '10.0.0', '9.9.9']", "'10.0.0'"],
    ],
  ),
];

@Injectable()
export class CodeTasks implements TaskProvider<CodeTask> {
  constructor(private readonly config: ConfigService) {}

  tasks(): TaskSet<CodeTask> {
    const file = this.config.get<string>('OPENENV_CODE_TASKS')?.trim();
    return { splits: { test: file || OWN }, schema: CodeTask, view: publicPart, solution };
  }
}

import { Command, InvalidArgumentError, Option } from 'commander';
import { parseLeniently } from '../protocol/json.js';
import { isFields, type Fields } from '../protocol/wire.js';
import { PACKAGE_VERSION } from '../protocol/version.js';
import { parseIndices } from './eval/indices.js';
import { DEFAULTS } from './eval/options.js';
import { Filter } from '../trajectories/store/filter.js';
import { MAX_LABEL_LENGTH } from '../protocol/labels.js';
import { FORMATS, ExportOptions } from '../trajectories/export/options.js';

const ENVIRONMENT =
  "a .ts or .js file, or a built-in's name: retail, echo, connect4, code, mcp (default: OPENENV_ENVIRONMENT)";
const STORE = 'sqlite:PATH or a postgres:// URL (default: OPENENV_STORE)';

const number = (accepts: string, fits: (value: number) => boolean) => (text: string) => {
  if (text.trim() && fits(Number(text))) return Number(text);
  throw new InvalidArgumentError(`It must be ${accepts}.`);
};
const amount = number('a number', Number.isFinite);
const whole = (min: number, max = 1e9) =>
  number(
    `a whole number from ${min} to ${max}`,
    (value) => Number.isInteger(value) && value >= min && value <= max,
  );
const keyword = (words: string[]) => (text: string) => {
  const word = text.trim().toLowerCase();
  if (words.includes(word)) return word;
  throw new InvalidArgumentError(`It must be ${words.join(' or ')}.`);
};

const label = (text: string) => {
  if (text.trim() && text.length <= MAX_LABEL_LENGTH) return text;
  throw new InvalidArgumentError(`It must have 1 to ${MAX_LABEL_LENGTH} characters.`);
};

const callers = (text: string, earlier: Fields[] = []) => {
  const fields = parseLeniently(text);
  if (isFields(fields)) return [...earlier, fields];
  throw new InvalidArgumentError(
    `It must be a JSON object, in single quotes for the shell: '{"user":"ann"}'.`,
  );
};

/** Each command loads its code when it runs, so that help is quick. */
const lazily =
  <Args extends unknown[]>(load: () => Promise<{ default: (...args: Args) => Promise<void> }>) =>
  async (...args: Args) =>
    (await load()).default(...args);

/** A program holds the options that it has parsed, so each run needs its own. */
export function createProgram(): Command {
  const program = new Command('openenv-nest')
    .description('Write, serve, check and evaluate agent environments. Flags override environment variables.')
    // Unlike a bare write, this lives through a reader that has left, as `head` does.
    .configureOutput({ writeOut: (text) => console.log(text.trimEnd()) })
    .version(PACKAGE_VERSION)
    .showHelpAfterError('Add --help for the usage.')
    .addHelpText(
      'afterAll',
      '\nExit codes: 0 success, 1 a failure or a finding, 2 wrong usage, 130 interrupted.',
    )
    .exitOverride();

  program
    .command('init')
    .description('make a project with an environment, tasks, a test and a Dockerfile')
    .argument('<dir>', 'a new or empty folder')
    .option(
      '--template <name>',
      'tools, a shopping list kept by tools; or qa, questions and answers in CSV',
      keyword(['tools', 'qa']),
      'tools',
    )
    .addOption(
      new Option('--openapi <file>', 'for an application of yours instead: its OpenAPI document').conflicts(
        'template',
      ),
    )
    .action(lazily(() => import('./init.js')));

  program
    .command('serve')
    .description('serve an environment')
    .argument('[environment]', ENVIRONMENT)
    .option(
      '--mode <mode>',
      'simulation or production (default: OPENENV_MODE)',
      keyword(['simulation', 'production']),
    )
    .option('--port <port>', '0 picks a free one (default: PORT)', whole(0, 65_535))
    .option('--host <address>', 'the address to listen on (default: HOST)')
    .option('--watch', "restart when a file in the environment's folder changes")
    .action(lazily(() => import('./serve.js')));

  program
    .command('check')
    .description('look for faults that spoil training, by playing made-up actions in simulation')
    .argument('[environment]', ENVIRONMENT)
    .option('--episodes <n>', 'how many episodes to play', whole(1, 1000), 8)
    .option('--steps <n>', 'the most steps in each', whole(1, 10_000), 40)
    .option(
      '--max-tasks <n>',
      'try doing nothing, and the solution, on only the first n tasks of each split',
      whole(1),
    )
    .option('--pass <reward>', 'the total reward that counts as a pass', amount, 1)
    .option('--parity', "also fail where production's tools are not those of simulation")
    .action(lazily(() => import('./check/check.js')));

  const tasks = program.command('tasks').description('make tasks');
  const drafting = tasks
    .command('draft')
    .description('explore an environment, and write drafts for tasks build from what its tools show and do')
    .argument('<environment>', 'a .ts or .js file')
    .requiredOption(
      '--as <json>',
      `what reset reads for one kind of caller, such as '{"user":"ann"}'; repeat it for each`,
      callers,
    )
    .requiredOption('--out <file>', 'the file of drafts, as JSON Lines')
    .option('--count <n>', 'how many drafts', whole(1, 100_000), 200)
    .option('--seed <n>', 'the same seed gives the same drafts', whole(0), 0)
    .option('--model <name>', 'let this model reword each request')
    .option(
      '--base-url <url>',
      "the model's endpoint, such as http://127.0.0.1:8001/v1; the key is read from OPENAI_API_KEY",
    )
    .hook('preAction', (command) => {
      const { model, baseUrl } = command.opts();
      if (!model !== !baseUrl) command.error('error: --model and --base-url need each other');
    })
    .action(lazily(() => import('./tasks/draft.js')));
  const building = tasks
    .command('build')
    .description(
      'turn drafts into tasks, with the changes that each must make, and keep those that prove sound',
    )
    .argument('<environment>', 'a .ts or .js file')
    .argument(
      '<drafts>',
      'a file of tasks that each have a request and answer.calls, or the folder of an earlier build',
    )
    .requiredOption('--out <dir>', 'the folder for train.jsonl, test.jsonl and rejected.jsonl')
    .option(
      '--test <share>',
      'the share of the tasks that goes to test (default: 0.2)',
      number('a number from 0 to 1', (value) => value >= 0 && value <= 1),
    )
    .option('--pass <reward>', 'the total reward that counts as a pass', amount, 1)
    .action(lazily(() => import('./tasks/build.js')));

  program
    .command('eval')
    .description(
      "let a model behind an OpenAI-compatible endpoint, or the environment's harness, play a split",
    )
    .argument('[environment]', ENVIRONMENT)
    .option('--model <name>', "the model's name at the endpoint")
    .addOption(
      new Option(
        '--solutions',
        "play each task's reference solution in place of a model, for the chat export",
      ).conflicts(['model', 'url', 'replyTool', 'temperature', 'maxTokens']),
    )
    .addOption(
      new Option(
        '--base-url <url>',
        'such as http://127.0.0.1:8001/v1; the key is read from OPENAI_API_KEY',
      ).env('OPENAI_BASE_URL'),
    )
    .option('--url <url>', 'use a running server, with the token as its password or in OPENENV_INFRA_TOKEN')
    .option('--split <name>', 'default: test if there is one, else the first')
    .option(
      '--limit <n>',
      'play only the first n tasks; with no tasks, n seeds (default: all, or 10 seeds)',
      whole(1),
    )
    .addOption(
      new Option('--indices <list>', 'play only these tasks, such as 3,7-9')
        .argParser(parseIndices)
        .conflicts('limit'),
    )
    .option('--trials <n>', 'episodes for each task', whole(1, 1000), 1)
    .option('--concurrency <n>', 'episodes at once', whole(1, 4096), 4)
    .option('--seed <n>', 'task i is played with seed n + i', whole(0), 0)
    .option('--max-turns <n>', 'finish an episode after this many replies', whole(1), DEFAULTS.maxTurns)
    .option(
      '--reply-tool <name>',
      'pass a reply with no tool call to this tool; otherwise such a reply finishes',
    )
    .option('--system <text>', 'the system prompt')
    .option('--max-tokens <n>', "the longest reply (default: the endpoint's)", whole(1))
    .option('--temperature <t>', "default: the endpoint's", amount)
    .option('--pass <reward>', 'the total reward that counts as a pass', amount, 1)
    .option('--retries <n>', 'after a 429, a 5xx or a timeout', whole(0, 100), DEFAULTS.retries)
    .option('--timeout <seconds>', 'for each reply of the model or the environment', whole(1, 86_400), 300)
    .option(
      '--out <file>',
      'JSON Lines of results; an existing file is resumed (default: a new one in .openenv)',
    )
    .option('--run <name>', 'label the episodes as a run, for compare and the console', label)
    .hook('preAction', (command) => {
      const { baseUrl, url, model, solutions } = command.opts();
      if (solutions && command.getOptionValueSource('baseUrl') === 'cli')
        command.error("error: option '--solutions' cannot be used with option '--base-url <url>'");
      if (solutions) return void command.setOptionValue('model', 'solutions');
      if (model === undefined) command.error("error: required option '--model <name>' not specified");
      // A running server's harness has its own endpoint.
      if ((baseUrl ?? url) === undefined)
        command.error("error: required option '--base-url <url>' not specified");
    })
    .action(lazily(() => import('./eval/eval.js')));

  program
    .command('compare')
    .description("pair two runs by task, and give B's mean reward minus A's, with its 95% interval")
    .argument('<A>', "a run's name")
    .argument('<B>', 'another')
    .option('--by <field>', 'also for each value of this field of the task')
    .option('--split <name>', "only this split's tasks")
    .option('--store <url>', STORE)
    .action(lazily(() => import('./compare.js')));

  program
    .command('replay')
    .description('run a recorded episode again, and show the first difference')
    .argument('<id>', "the trajectory's id")
    .argument('[environment]', ENVIRONMENT)
    .option('--rescore', 'let rewards differ, and show the new ones')
    .option('--store <url>', STORE)
    .action(lazily(() => import('./replay.js')));

  const drifting = program
    .command('drift')
    .description("play production's recorded calls in simulation, and show where the results differ")
    .argument('[environment]', ENVIRONMENT)
    .option('--reset <json>', 'the reset before each trajectory (default: {"seed": 0})')
    .option('--store <url>', STORE)
    .action(lazily(() => import('./drift/drift.js')));
  for (const name of ['since', 'until', 'caller', 'tool'] as const)
    drifting.option(`--${name} <value>`, Filter.shape[name].unwrap().description);

  const exporting = program
    .command('export')
    .description('write recorded episodes as JSON Lines')
    .option('--format <format>', FORMATS.join(', '), keyword([...FORMATS]), 'native')
    .option('--unique', ExportOptions.shape.unique.description)
    .option('--drop-failed-calls', ExportOptions.shape.drop_failed_calls.description)
    .option(
      '--arguments <form>',
      ExportOptions.shape.arguments.description ?? '',
      keyword(['object', 'text']),
    )
    .option('--out <file>', 'a new file (default: standard output)')
    .option('--store <url>', STORE)
    .action(lazily(() => import('./export.js')));
  for (const [name, field] of Object.entries(Filter.shape))
    exporting.option(`--${name.replace('_', '-')} <value>`, field.unwrap().description);

  for (const command of [
    ...program.commands.filter(({ commands }) => commands.length === 0),
    drafting,
    building,
  ])
    command.option('--json', 'print the result as JSON');
  return program;
}

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { createProgram } from '../../src/cli/program.js';
import '../../src/config/settings.js';
import { VARIABLES } from '../../src/config/variable.js';
import { atEnd, temporaryFolder } from '../support/cleanup.js';
import { command as runCommand } from '../support/cli.js';
import { blocksOf, read, shellCommandsOf } from '../support/manual.js';
import { scriptedEndpoint } from '../support/scripted-endpoint.js';
import { ROOT } from '../support/server.js';

const filesIn = (folder, pattern) =>
  readdirSync(join(ROOT, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    if (entry.isDirectory()) return /^(\.|node_modules$)/.test(entry.name) ? [] : filesIn(path, pattern);
    return pattern.test(entry.name) ? [path] : [];
  });

const PAGES = ['README.md', ...filesIn('docs', /\.md$/)];
// The package's test runs the tutorial itself.
const GUIDES = PAGES.filter((page) => page !== 'docs/tutorial.md');
const MANIFEST = JSON.parse(read('package.json'));

/** The text under each heading of a page, by its anchor. The whole page has the anchor ''. */
function sectionsOf(page) {
  const sections = new Map([['', read(page)]]);
  for (const section of read(page).split(/^(?=#+ )/m)) {
    const title = /^#+ (.+)/.exec(section)[1].toLowerCase();
    sections.set(title.replace(/\(.*\)|[^\w -]/g, '').replaceAll(' ', '-'), section);
  }
  return sections;
}

/** The text that a link on `page` leads to, or undefined if it is broken. */
function follow(page, link) {
  const [path, anchor = ''] = link.split('#');
  const target = path ? join(dirname(page), path) : page;
  if (!existsSync(join(ROOT, target))) return undefined;
  return target.endsWith('.md') ? sectionsOf(target).get(anchor) : '';
}

const linksIn = (text) => text.match(/(?<=\]\()(?!https:)[^)]+/g) ?? [];
const namesIn = (text) => (text.match(/```[^]+?```|`[^`]+`/g) ?? []).join(' ').match(/[\w$-]+/g) ?? [];

describe('links', () => {
  it.each(PAGES)('%s links to files and headings that exist', (page) => {
    expect(linksIn(read(page)).filter((link) => follow(page, link) === undefined)).toEqual([]);
  });

  it('every page that the source names exists', () => {
    const named = ['src', 'bench', 'docker', 'examples', 'templates']
      .flatMap((folder) => filesIn(folder, /\.(tsx?|js|py|sh|md|yaml)$/))
      .flatMap((file) => read(file).match(/(?<![\w/])docs\/[\w-]+\.md/g) ?? []);
    expect(PAGES).toEqual(expect.arrayContaining(named));
  });

  it('the README leads to every page', () => {
    const linked = linksIn(read('README.md')).map((link) => link.split('#')[0]);
    expect(PAGES.filter((page) => !linked.includes(page))).toEqual(['README.md']);
  });
});

describe('samples', () => {
  const unindent = (code) => code.replace(/^ +/gm, '');
  const tests = ['test', 'python/tests'].flatMap((folder) => filesIn(folder, /\.(ts|py)$/)).map(read);
  const examples = filesIn('examples', /\.(ts|js|py|jsonl?|sql)$/);
  // A test imports a TypeScript file by its .js name. The package's test runs the templates.
  const tested = examples
    .filter((file) => tests.some((test) => test.includes(file) || test.includes(file.replace(/ts$/, 'js'))))
    .concat(filesIn('templates', /\.(ts|jsonl)$/));

  it.each(GUIDES)('%s takes its code from examples that a test names by their path', (page) => {
    const files = tested.map((file) => unindent(read(file)));
    const samples = blocksOf(page).filter(({ language }) => !['sh', 'text', 'mermaid'].includes(language));
    const untested = samples.filter(({ code }) => !files.some((file) => file.includes(unindent(code))));
    expect(untested.map(({ code }) => code)).toEqual([]);
  });

  function faultsOf(line) {
    const words = line.split(/\s+/);
    const files = line.match(/(?<![\w/])(examples|docker)\/(?!secrets)[\w./-]+/g) ?? [];
    const scripts = line.match(/(?<=npm run )[\w:]+/g) ?? [];
    const faults = [
      ...files.filter((file) => !existsSync(join(ROOT, file))),
      ...scripts.filter((script) => !(script in MANIFEST.scripts)),
    ];
    if (!line.includes('npx openenv-nest ')) return faults;
    let command = createProgram();
    for (const word of words.slice(words.indexOf('openenv-nest') + 1)) {
      if (command.commands.length > 0) command = command.commands.find((each) => each.name() === word);
      else if (word.startsWith('--') && !command.options.some(({ long }) => long === word)) faults.push(word);
      if (!command) return [...faults, word];
    }
    return faults;
  }

  it.each(PAGES)("%s's commands have files, scripts and flags that exist", (page) => {
    expect(shellCommandsOf(page).flatMap(faultsOf)).toEqual([]);
  });

  /** Runs the commands in one folder, with `URL` as a model that follows `script`. Gives the last one's output. */
  async function runAll(lines, script) {
    const model = await scriptedEndpoint(script);
    atEnd(() => model.close());
    const placeholders = { URL: model.url, QUIZ: join(ROOT, 'examples/quiz.ts') };
    const cwd = temporaryFolder();
    let exit;
    for (const line of lines) {
      const words = line.replace('npx openenv-nest ', '').split(/ +/);
      const args = words.map((word) => placeholders[word] ?? word);
      // Two tasks show as much as a whole split.
      exit = await runCommand(args[0] === 'eval' ? [...args, '--limit', '2'] : args, { cwd });
      expect({ line, ...exit }).toMatchObject({ line, code: 0 });
    }
    return { ...exit, cwd };
  }

  it("docs/runs.md's commands compare two runs", async () => {
    const { stdout } = await runAll(shellCommandsOf('docs/runs.md'), () => ({ text: 'Goodbye.' }));
    expect(stdout).toMatch(/before[^]+after/);
  });

  it("docs/trajectories.md's command exports the episodes that won", async () => {
    const play = `eval QUIZ --split train --model m --base-url URL --run grpo-1`;
    const { cwd } = await runAll([play, ...shellCommandsOf('docs/trajectories.md')], () => ({
      calls: [{ name: 'answer', arguments: { text: 'Lima' } }],
    }));
    expect(JSON.parse(readFileSync(join(cwd, 'sft.jsonl'), 'utf8'))).toMatchObject({
      index: 0,
      total_reward: 1,
    });
  });
});

describe('the reference', () => {
  it('lists exactly the settings', () => {
    const listed = read('docs/settings.md')
      .match(/^\| `[^|]+/gm)
      .flatMap((cell) => cell.match(/[A-Z_]+/g));
    expect(listed.sort()).toEqual([...VARIABLES.values()].map(({ name }) => name).sort());
  });

  it('has a section for each command, with all its flags', () => {
    const sections = sectionsOf('docs/command-line.md');
    const missingFrom = (command, path) => {
      if (command.commands.length > 0)
        return command.commands.flatMap((each) => missingFrom(each, [...path, each.name()]));
      const section = sections.get(path.join('-'));
      if (!section) return [path.join(' ')];
      const named = namesIn(sections.get('the-command-line') + section);
      return command.options.flatMap(({ long }) => (named.includes(long) ? [] : `${path.join(' ')} ${long}`));
    };
    expect(missingFrom(createProgram(), [])).toEqual([]);
  });

  const entries = Object.values(MANIFEST.exports).flatMap(({ types }) => (types ? join(ROOT, types) : []));
  const program = ts.createProgram(entries, { module: ts.ModuleKind.NodeNext, types: [], noLib: true });
  const checker = program.getTypeChecker();
  const exported = entries.flatMap((entry) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry))),
  );
  // Each row of those tables is a link, and then the names that the link explains.
  const rows = sectionsOf('docs/reference.md')
    .get('exports')
    .split('\n')
    .filter((line) => line.startsWith('|') && !/^\| (For|From) /.test(line))
    .map((line) => ({
      names: line.split('|')[2].match(/(?<=[ _]`)\w+(?=[`(])/g) ?? [],
      links: linksIn(line),
    }));

  it('lists exactly the exports', () => {
    const listed = new Set(rows.flatMap(({ names }) => names));
    expect(listed).toEqual(new Set(exported.map(({ name }) => name)));
  });

  /** The options of `type` that stand in none of the sections that `links` lead to. */
  function missingOptions(type, links = []) {
    const named = links.flatMap((link) => namesIn(follow('docs/reference.md', link) ?? ''));
    const options = checker.getPropertiesOfType(type).map(({ name }) => name);
    expect(options).not.toEqual([]);
    return options.filter((name) => !named.includes(name)).map((name) => `${type.symbol.name}.${name}`);
  }

  it("gives every option of an exported type, where that type's row links to", () => {
    const missing = exported
      .filter(({ name }) => /(Options|Config|TaskSet)$/.test(name))
      .flatMap((symbol) => {
        const row = rows.find(({ names }) => names.includes(symbol.name));
        return missingOptions(checker.getDeclaredTypeOfSymbol(symbol), row?.links);
      });
    expect(missing).toEqual([]);
  });

  it.each(['app', 'clock'])('gives every option inside `%s`, whose type is not exported', (option) => {
    const all = checker.getDeclaredTypeOfSymbol(exported.find(({ name }) => name === 'EnvironmentOptions'));
    const type = checker.getTypeOfSymbol(all.getProperty(option)).getNonNullableType();
    const row = read('docs/reference.md').match(new RegExp(`^\\| \`${option}\` .*`, 'm'))[0];
    expect(missingOptions(type, linksIn(row))).toEqual([]);
  });
});

import { createRng } from '../../authoring/rng.js';
import { isSameValue } from '../../authoring/changes/values.js';
import { StartupError } from '../../protocol/errors.js';
import type { Fields } from '../../protocol/wire.js';
import { argumentsOf, leavesIn } from '../moves.js';
import type { Play } from '../play.js';
import type { Player } from '../player.js';
import { Caller } from './caller.js';
import { Composer } from './compose/composer.js';
import { KINDS, type Kind } from './compose/proposal.js';
import { Spread, type Candidate } from './compose/spread.js';
import { learn, toolsOf, type Knowledge } from './learn/knowledge.js';
import { callsOf, literalArgumentsOf, type Step } from './steps.js';

/** Fixed, since what is proposed next depends on how the last batch went, and a seed must give the same drafts anywhere. */
const BATCH = 40;
const MIN_BREADTH = 40;
const MAX_BREADTH = 5000;

export interface Drafted {
  /** A line of the file of drafts. */
  draft: Fields & { request: string; kind: Kind; shape: string; answer: { calls: Fields[] } };
  stated: string[];
}

export interface Drafts {
  drafted: Drafted[];
  /** For each tool that no draft uses, and each kind that has none, why. */
  unusedTools: Record<string, string>;
  missingKinds: Record<string, string>;
}

/** Explores the environment as each of `callers`, and gives up to `count` drafts whose calls it has accepted. */
export async function draftTasks(
  player: Player,
  callers: Fields[],
  count: number,
  seed: number,
): Promise<Drafts> {
  const tools = toolsOf(player);
  const breadth = Math.min(MAX_BREADTH, Math.max(MIN_BREADTH, Math.ceil(count / 3)));
  const known: Knowledge[] = [];
  for (const fields of callers) known.push(await learn(new Caller(fields, player), tools, breadth));
  const failureOf = (tool: string) =>
    known.map(({ failures }) => failures.get(tool)).reduce((a, b) => a && b && a);
  if (known.every(({ writes }) => writes.length === 0)) {
    const causes = tools.flatMap(({ name }) => (failureOf(name) ? `\n  ${name}: ${failureOf(name)}` : []));
    throw new StartupError(
      `No tool gave a write that could be asked for, so there is nothing to draft.${causes.join('')}`,
    );
  }

  const hasFinalAnswer = player.pool.served.definition.options.finalAnswer === true;
  const composers = known.map((own) => {
    const ofOthers = known.filter((other) => other !== own).flatMap(({ writes }) => writes);
    const forbidden = ofOthers.filter(({ tool }) => own.learner.refusing.has(tool.name));
    return new Composer(own, forbidden, hasFinalAnswer, createRng(`${seed} ${own.caller.name}`));
  });
  const spread = new Spread(composers, count, player.maxSteps);
  const drafted: Drafted[] = [];
  while (drafted.length < count) {
    const batch = Array.from(
      { length: Math.min(BATCH, count - drafted.length) },
      () => spread.take() ?? [],
    ).flat();
    if (batch.length === 0) break;
    const verdicts = await player.each(
      `Trying drafts ${drafted.length + 1} to ${drafted.length + batch.length} of ${count}`,
      batch,
      (each) => holds(each, known),
    );
    for (const [at, candidate] of batch.entries()) {
      spread.settle(candidate, verdicts[at] as boolean);
      if (verdicts[at]) drafted.push(draftOf(candidate));
    }
  }

  const used = new Set(drafted.flatMap(({ draft }) => draft.answer.calls.map(({ tool_name }) => tool_name)));
  const unusedTools = tools
    .filter(({ name }) => !used.has(name))
    .map(({ name }) => [name, failureOf(name) ?? whyUnused(name, known)]);
  const missing = KINDS.filter(
    (kind) => count >= KINDS.length && !drafted.some(({ draft }) => draft.kind === kind),
  );
  return {
    drafted,
    unusedTools: Object.fromEntries(unusedTools) as Record<string, string>,
    missingKinds: Object.fromEntries(missing.map((kind) => [kind, whyMissing(kind, hasFinalAnswer)])),
  };
}

function draftOf({ composer, request, kind, shape, ordered, stated }: Candidate): Drafted {
  const draft = {
    ...composer.knowledge.caller.fields,
    request,
    kind,
    shape,
    answer: { calls: callsOf(ordered) },
  };
  return { draft, stated };
}

/** Whether the application does with a candidate's calls what its request says. */
async function holds(
  { composer: { knowledge }, kind, ordered }: Candidate,
  known: Knowledge[],
): Promise<boolean> {
  const play = await knowledge.caller.play(callsOf(ordered));
  if (!isClean(play) || !ordered.every((step, at) => foundTheSame(step, play.taken[at]?.action ?? {})))
    return false;
  const stored = ordered.flatMap(({ stores = [] }) => stores);
  if (kind !== 'refusal') return kind === 'question' || knowledge.learner.hasEffect(play.changes, stored);
  // A call that nobody may make is impossible, and says nothing of this caller's rights.
  const attempts = play.taken.filter(({ fails }) => fails).map(({ action }) => action);
  for (const other of known.filter((each) => each !== knowledge)) {
    const allowed = await other.caller.play(attempts);
    if (isClean(allowed) && other.learner.hasEffect(allowed.changes, stored)) return true;
  }
  return false;
}

const isClean = ({ error, refusals }: Play) => error === undefined && refusals.length === 0;

/** A list whose order varies would lead the solution to another row than the request describes. */
function foundTheSame(step: Step, action: Fields): boolean {
  const sent = new Map(leavesIn(argumentsOf(action)).map(([path, value]) => [String(path), value]));
  return leavesIn(literalArgumentsOf(step)).every(
    ([path, value]) => value === null || isSameValue(sent.get(String(path)), value),
  );
}

function whyUnused(tool: string, known: Knowledge[]): string {
  const write = known.flatMap(({ writes }) => writes).find((each) => each.tool.name === tool);
  const isDescribed = (entity: string) =>
    known.some(({ descriptions }) => descriptions.all.some((each) => each.entity === entity));
  const nameless = [...(write?.keys.values() ?? [])].find((entity) => !isDescribed(entity));
  if (nameless) return `no ${nameless} can be told from the others by what a whole list shows of it`;
  return write ? 'it was left out for --count, or its drafts were refused' : 'no draft needs what it shows';
}

function whyMissing(kind: Kind, hasFinalAnswer: boolean): string {
  if (!hasFinalAnswer && (kind === 'question' || kind === 'refusal'))
    return 'it needs the option finalAnswer';
  return {
    change: 'no row that a write takes can be described',
    chain: 'no two writes concern related rows',
    bulk: 'no condition fits two to six rows that one write takes',
    question: 'no described row has another field to ask for',
    refusal: 'no caller is refused a write that another --as may make',
  }[kind];
}

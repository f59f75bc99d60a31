import { isRead } from '../../effects.js';
import type { Player } from '../../player.js';
import type { Caller } from '../caller.js';
import { Descriptions } from '../describe/descriptions.js';
import { isRequired, toolOf, type Tool } from '../parameters.js';
import { Catalog } from './catalog.js';
import { ReadExplorer } from './reads.js';
import { Values } from './values.js';
import type { Write } from './write.js';
import { WriteLearner } from './write-learner.js';

/** The tools of `finalAnswer` and `codeMode`, which are the server's and no application's. */
const OWN_TOOLS = { finalAnswer: ['answer', 'decline'], codeMode: ['run_code'] };

/** What exploring has shown of one caller's use of the environment. */
export interface Knowledge {
  caller: Caller;
  descriptions: Descriptions;
  values: Values;
  writes: Write[];
  learner: WriteLearner;
  /** For each tool that is of no use to this caller, why. */
  failures: Map<string, string>;
}

export function toolsOf({ pool }: Player): Tool[] {
  const { tools, options } = pool.served.definition;
  const own = [
    ...(options.finalAnswer ? OWN_TOOLS.finalAnswer : []),
    ...(options.codeMode ? OWN_TOOLS.codeMode : []),
  ];
  return [...tools.values()]
    .filter(({ name }) => !own.includes(name))
    .map(({ name, description, input }) => toolOf(name, description ?? '', input.jsonSchema));
}

/** `breadth` bounds how many rows are read with each tool. */
export async function learn(caller: Caller, tools: Tool[], breadth: number): Promise<Knowledge> {
  await caller.playOrFail([]);
  const reads = await readsAmong(tools, caller);
  const explorer = new ReadExplorer(caller, reads, breadth);
  await explorer.explore();
  const { catalog, noise, refusals } = explorer;
  const values = new Values(catalog);
  const learner = new WriteLearner(caller, catalog, values, noise);
  const writes = await learner.learn(tools.filter((tool) => !reads.includes(tool)));
  const failures = new Map(learner.failures);
  for (const tool of reads.filter(
    (each) => !catalog.sightings.some(({ reading }) => reading.tool === each),
  )) {
    const wasAnswered = catalog.readings.some((reading) => reading.tool === tool);
    const refusal = refusals.get(tool.name);
    const unanswered =
      refusal === undefined ? 'no other read shows a value for its arguments' : `it was refused: ${refusal}`;
    failures.set(tool.name, wasAnswered ? 'it shows no row with an id' : unanswered);
  }
  return { caller, descriptions: new Descriptions(catalog), values, writes, learner, failures };
}

/** Also those that don't say so, but show rows with no argument and change no more than a read. */
async function readsAmong(tools: Tool[], caller: Caller): Promise<Tool[]> {
  const declared = tools.filter(({ name }) => isRead(caller.player, { tool_name: name }));
  const takesNothing = ({ parameters }: Tool) => !parameters.some(isRequired);
  const callOf = ({ name }: Tool) => ({ tool_name: name, arguments: {} });
  const others = tools.filter((tool) => !declared.includes(tool) && takesNothing(tool));
  if (others.length === 0) return declared;
  const usual = await caller.playOrFail(declared.filter(takesNothing).slice(0, 1).map(callOf));
  const isReading = await caller.player.each(`Finding the reads of ${caller.name}`, others, async (tool) => {
    const { taken, changes = [] } = await caller.play([callOf(tool)]);
    const shown = new Catalog([{ tool, inputs: [], pages: [{ args: {}, result: taken[0]?.result }] }])
      .sightings;
    return (
      shown.length > 0 && changes.every(({ table }) => usual.changes?.some((each) => each.table === table))
    );
  });
  return tools.filter((tool) => declared.includes(tool) || isReading[others.indexOf(tool)]);
}

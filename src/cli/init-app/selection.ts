import type { Operation } from '../../features/app/routes/openapi.js';

const MAX_TOOLS = 40;
const MAX_TOKENS = 20_000;
/** A larger tool is taken only after the others, since it would crowd out several of them. */
const LARGE_TOKENS = MAX_TOKENS / 10;

export interface Candidate {
  operation: Operation;
  /** An estimate of what its name, description and schema add to a prompt. */
  tokens: number;
}

/** Chooses as many of the routes as a model can take. Gives the cause for each one that is left out. */
export function leftOut(candidates: Candidate[]): Map<Operation, string> {
  const causes = new Map<Operation, string>();
  let tools = 0;
  let total = 0;
  for (const { operation, tokens } of inOrderOfChoice(candidates)) {
    if (tools < MAX_TOOLS && total + tokens <= MAX_TOKENS) {
      tools++;
      total += tokens;
      continue;
    }
    const limit = tools < MAX_TOOLS ? `${MAX_TOKENS.toLocaleString('en')} tokens` : `${MAX_TOOLS} tools`;
    causes.set(operation, operation.fields.deprecated === true ? 'deprecated' : `past the limit of ${limit}`);
  }
  return causes;
}

/** Resources take turns, each with its shortest paths first. One with many routes gets its turns more often. */
function inOrderOfChoice(candidates: Candidate[]): Candidate[] {
  const byResource = new Map<string, Candidate[]>();
  for (const candidate of candidates) {
    const resource = resourceOf(candidate.operation);
    const group = byResource.get(resource) ?? [];
    byResource.set(resource, group);
    group.push(candidate);
  }
  const byMerit = (a: Candidate, b: Candidate) => penaltyOf(a) - penaltyOf(b) || depthOf(a) - depthOf(b);
  return [...byResource.values()]
    .flatMap((group) =>
      group.sort(byMerit).map((each, at) => ({ ...each, turn: (at + 1) / Math.log2(group.length + 1) })),
    )
    .sort((a, b) => penaltyOf(a) - penaltyOf(b) || a.turn - b.turn || depthOf(a) - depthOf(b));
}

function penaltyOf({ operation, tokens }: Candidate): number {
  if (operation.fields.deprecated === true) return 2;
  return tokens > LARGE_TOKENS ? 1 : 0;
}

function depthOf({ operation }: Candidate): number {
  return operation.documented.split('/').length;
}

/** A route's first tag, or else the first part of its path that is no prefix or parameter. */
function resourceOf({ fields: { tags }, documented }: Operation): string {
  const [tag] = [tags].flat();
  if (typeof tag === 'string') return tag;
  return documented.split('/').find((part) => !/^(|api|rest|v?[\d.-]+|\{.*\})$/i.test(part)) ?? '';
}

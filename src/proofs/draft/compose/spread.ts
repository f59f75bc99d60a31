import { inOrder, shapeOf, type Step } from '../steps.js';
import type { Composer } from './composer.js';
import { KINDS, type Kind, type Proposal } from './proposal.js';

/** How many proposals are made for each draft that is wanted, so that rare shapes come up. */
const OVERSUPPLY = 12;
const MIN_PROPOSALS = 2000;
/** A caller's shape is given up once this many more of its proposals have failed than three times those that worked. */
const MAX_FAILURES = 5;

export interface Candidate extends Proposal {
  composer: Composer;
  kind: Kind;
  shape: string;
  ordered: Step[];
}

interface Shape {
  waiting: Candidate[];
  taken: number;
}

/** Deals out candidates so that drafts are spread evenly over kinds, and within each kind over shapes. */
export class Spread {
  private readonly kinds = new Map<Kind, Map<string, Shape>>();
  private readonly debts = new Map<string, number>();

  constructor(
    private readonly composers: Composer[],
    count: number,
    maxCalls: number,
  ) {
    const seen = new Set<string>();
    for (const kind of KINDS) {
      const shapes = new Map<string, Shape>();
      this.kinds.set(kind, shapes);
      for (let turn = 0; turn < Math.max(MIN_PROPOSALS, count * OVERSUPPLY); turn++) {
        const composer = composers[turn % composers.length] as Composer;
        const proposal = composer[kind]();
        if (!proposal) continue;
        // A refusal has its twin among another caller's changes, so that no wording tells the two apart.
        const identity = `${kind === 'refusal' ? composer.knowledge.caller.name : ''} ${proposal.subject}`;
        const ordered = inOrder(proposal.steps);
        if (seen.has(identity) || ordered.length > maxCalls) continue;
        const shape = shapeOf(ordered);
        const own = shapes.get(shape) ?? { waiting: [], taken: 0 };
        shapes.set(shape, own);
        if (own.waiting.length >= count * 2) continue;
        seen.add(identity);
        own.waiting.push({ ...proposal, composer, kind, shape, ordered });
      }
    }
  }

  /** The next of the shape that has had the fewest, in the kind that has had the fewest. */
  take(): Candidate | undefined {
    const takenIn = (shapes: Shape[]) => shapes.reduce((sum, { taken }) => sum + taken, 0);
    const isOpen = ({ waiting }: Shape) => waiting.length > 0;
    for (;;) {
      const kinds = [...this.kinds.values()]
        .map((shapes) => [...shapes.values()])
        .filter((shapes) => shapes.some(isOpen));
      const [kind] = kinds.sort((a, b) => takenIn(a) - takenIn(b));
      const [shape] = (kind ?? []).filter(isOpen).sort((a, b) => a.taken - b.taken);
      const candidate = shape?.waiting.shift();
      if (!shape || !candidate) return undefined;
      if ((this.debts.get(this.accountOf(candidate)) ?? 0) >= MAX_FAILURES) continue;
      shape.taken++;
      return candidate;
    }
  }

  /** Hears whether a candidate that was taken has become a draft. */
  settle(candidate: Candidate, isKept: boolean): void {
    const account = this.accountOf(candidate);
    this.debts.set(account, (this.debts.get(account) ?? 0) + (isKept ? -3 : 1));
    if (!isKept) (this.kinds.get(candidate.kind)?.get(candidate.shape) as Shape).taken--;
  }

  private accountOf({ composer, kind, shape }: Candidate): string {
    return `${this.composers.indexOf(composer)} ${kind} ${shape}`;
  }
}

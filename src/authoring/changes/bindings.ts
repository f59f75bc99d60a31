// Finds the values of the names that several entries share, such as the key of a new parent and of its children.
import type { Entry } from './answer.js';
import { addTo, type Bindings, type Rows } from './rows.js';

/** The search gives up after this many attempts, and this many more for each entry. Only a wrong episode gets there. */
const BASE_ATTEMPTS = 20_000;
const ATTEMPTS_AN_ENTRY = 20;
const UNBOUND: Bindings = new Map();

/** An entry's turn to take a row, and with it the values of `binds`. */
interface Turn {
  entry: Entry;
  binds: string[];
}

interface Choice {
  candidates: readonly number[];
  /** The place in `candidates` of the row that it holds. Past their end, an optional entry holds none. */
  at: number;
}

export class BindingSearch {
  /** For each shared name, the entries that have it. */
  private readonly sharers = new Map<string, Entry[]>();

  constructor(
    private readonly entries: Entry[],
    private readonly rows: Rows,
  ) {
    for (const entry of entries) for (const name of entry.names) addTo(this.sharers, name, entry);
    for (const [name, { length }] of this.sharers) if (length === 1) this.sharers.delete(name);
  }

  /** Each set of values with which all entries that share names find rows. It starts from the entries that say most. */
  *complete(): Generator<Bindings> {
    if (this.sharers.size === 0) return;
    const turns = this.turns((entry) => this.rows.candidatesFor(entry, UNBOUND).length);
    const state = new SearchState(this.rows, BASE_ATTEMPTS + ATTEMPTS_AN_ENTRY * this.entries.length);
    const choices: Choice[] = [];
    for (let isRetreating = false; state.attempts > 0;) {
      if (choices.length === turns.length && !isRetreating) {
        yield state.bound;
        state.attempts -= 4 * this.entries.length;
        isRetreating = true;
      }
      const turn: Turn | undefined = turns[choices.length - Number(isRetreating)];
      if (!turn) return;
      const last: Choice | undefined = isRetreating ? choices.pop() : undefined;
      if (last) state.release(turn, last);
      // An entry that binds nothing would leave the same values with any other row.
      const choice: Choice | undefined =
        last && turn.binds.length === 0 ? undefined : state.choose(turn, last);
      if (choice) choices.push(choice);
      isRetreating = !choice;
    }
  }

  /** The values that the best guess gives, for saying what is wrong. It starts from the rows whose keys the names are. */
  nearest(): Bindings {
    const state = new SearchState(this.rows, BASE_ATTEMPTS + ATTEMPTS_AN_ENTRY * this.entries.length);
    const isOwner = ({ leaves }: Entry) =>
      leaves.some(({ path, pattern }) => pattern.kind === 'new' && /^_?(id|uuid|key)$/i.test(path[1] ?? ''));
    const rank = (entry: Entry) =>
      entry.names.filter((name) => this.sharers.has(name)).length + (isOwner(entry) ? 0 : 1);
    for (const turn of this.turns(rank, isOwner)) state.choose({ ...turn, binds: turn.entry.names });
    // A name that found no value must not let each of its entries take one of its own.
    for (const name of this.sharers.keys()) if (!state.bound.has(name)) state.bound.set(name, '');
    return state.bound;
  }

  /** Each entry follows one with which it shares a name, so that it is looked up by that name's value. */
  private turns(rankOf: (entry: Entry) => number, isEager: (entry: Entry) => boolean = () => true): Turn[] {
    const linked = [...new Set([...this.sharers.values()].flat())];
    const ranks = new Map(
      linked.map((entry) => [entry, rankOf(entry) + (entry.source.optional ? 2 ** 32 : 0)]),
    );
    const byRank = (a: Entry, b: Entry) => (ranks.get(a) as number) - (ranks.get(b) as number);
    const wholeIn = ({ leaves }: Entry) =>
      leaves.flatMap(({ pattern }) => (pattern.kind === 'new' ? pattern.name : []));
    const whole = new Set(linked.filter(({ source }) => !source.optional).flatMap(wholeIn));
    const bound = new Set<string>();
    const placed = new Set<Entry>();
    // A name inside a text or a set waits for an entry that has it as a whole value, if there is one.
    const bindable = (entry: Entry) =>
      entry.names.filter(
        (name) =>
          this.sharers.has(name) &&
          !bound.has(name) &&
          (!whole.has(name) || (!entry.source.optional && wholeIn(entry).includes(name))),
      );
    const isReady = (entry: Entry) =>
      bindable(entry).length > 0 || entry.names.every((name) => bound.has(name) || !this.sharers.has(name));

    const groups: Turn[][] = [];
    const starts = linked.sort(byRank);
    for (const first of [...starts.filter(isEager), ...starts]) {
      const group: Turn[] = [];
      for (const stack = [first]; stack.length > 0;) {
        const entry = stack.pop() as Entry;
        if (placed.has(entry) || !isReady(entry)) continue;
        const binds = bindable(entry);
        placed.add(entry);
        group.push({ entry, binds });
        for (const name of binds) bound.add(name);
        for (const next of binds
          .flatMap((name) => this.sharers.get(name) ?? [])
          .sort(byRank)
          .reverse())
          stack.push(next);
      }
      if (group.length > 0) groups.push(group);
    }
    return groups.flat();
  }
}

class SearchState {
  readonly bound = new Map<string, string>();
  private readonly used = new Set<number>();
  /** For each list of candidates, how many at its head are in use. */
  private readonly heads = new Map<readonly number[], number>();

  constructor(
    private readonly rows: Rows,
    public attempts: number,
  ) {}

  /** Takes the first row that fits, after that of `last`. */
  choose({ entry, binds }: Turn, last?: Choice): Choice | undefined {
    const candidates = last?.candidates ?? this.rows.candidatesFor(entry, this.bound);
    let head = this.heads.get(candidates) ?? 0;
    while (this.used.has(candidates[head] as number)) head++;
    this.heads.set(candidates, head);
    for (let at = last ? last.at + 1 : head; at < candidates.length && this.attempts-- > 0; at++) {
      const row = candidates[at] as number;
      const taken = this.used.has(row) ? undefined : this.rows.match(entry, row, this.bound);
      if (!taken) continue;
      this.used.add(row);
      for (const [name, value] of taken) if (binds.includes(name)) this.bound.set(name, value);
      return { candidates, at };
    }
    return entry.source.optional && (last?.at ?? -1) < candidates.length
      ? { candidates, at: candidates.length }
      : undefined;
  }

  release({ binds }: Turn, { candidates, at }: Choice): void {
    this.used.delete(candidates[at] as number);
    this.heads.clear();
    for (const name of binds) this.bound.delete(name);
  }
}

import { isSameValue, keyTextOf } from '../../authoring/changes/values.js';
import { toJson } from '../../protocol/json.js';
import type { Change } from '../../protocol/replies.js';
import type { Fields } from '../../protocol/wire.js';
import { keyNamesOf, type Keys } from '../effects.js';
import { argumentsOf, leavesIn, type Move } from '../moves.js';
import { tokensOf, type Explainer } from './explainer.js';
import type { Twins } from './twins.js';

/** A generated key that is the same in both plays, since its resource can't be made to skip keys. */
interface UnmovedKey {
  change: Change;
  column: string;
  value: unknown;
  matcher: Fields;
}

const wordsIn = (name: string) =>
  name
    .replace(/.*\./, '')
    .split(/[^a-zA-Z]+|(?<=[a-z])(?=[A-Z])/)
    .filter(Boolean)
    .map((word) => word.toLowerCase());
const stemOf = (word: string) => word.replace(/(ies|es|s|y|e)$/, '');

/** Finds the generated keys of a solution's new rows, and the places that refer to them. */
export class NewKeys {
  /** The names of the matchers that stand for keys. */
  readonly names = new Set<unknown>();
  private readonly unmoved = new Map<string, UnmovedKey[]>();
  /** What the solution has written out, by the argument's name. */
  private readonly chosen: [name: string, value: unknown][];

  constructor(
    moves: Move[],
    private readonly keys: Keys,
    private readonly explainer: Explainer,
  ) {
    this.chosen = moves.flatMap(({ action }) =>
      leavesIn(argumentsOf(action)).map(([path, value]): [string, unknown] => [
        wordsIn(path.findLast((key) => !/^\d+$/.test(key)) ?? '').join(),
        value,
      ]),
    );
  }

  add([change, twin]: Twins): void {
    const { table, before, after } = change;
    if (before || !after || table.startsWith('@')) return;
    const known = this.keys.keysOf(table);
    for (const column of keyNamesOf(change, this.keys)) {
      const value = after[column];
      if (!isSameValue(value, twin.after?.[column])) {
        // A text that has a literal part, such as 'cart:' and a key, is explained like any other.
        if (/^[\w-]+$/.test(String(value)))
          this.names.add(this.explainer.addKey(value, twin.after?.[column]).$new);
      } else if (
        (known?.generated.includes(column) ?? true) &&
        /\d$/.test(String(value)) &&
        !this.wasChosen(column, value)
      ) {
        const matcher = { $new: toJson([table, column, value]) };
        this.names.add(matcher.$new);
        this.unmoved.set(keyTextOf(value), [
          ...(this.unmoved.get(keyTextOf(value)) ?? []),
          { change, column, value, matcher },
        ]);
      }
    }
  }

  /** The matcher for a value of `change` that is the same in both plays, if it is or holds an unmoved key. */
  explain(change: Change, column: string, name: string, value: unknown): unknown {
    if (this.unmoved.size === 0 || !/^(string|number|bigint)$/.test(typeof value)) return undefined;
    const equal = this.unmoved.get(keyTextOf(value)) ?? [];
    const own = equal.find((key) => isSameValue(key.change, change) && key.column === name);
    const target = name === column ? this.keys.keysOf(change.table)?.references[column] : undefined;
    const isNamed = ({ change: { table } }: UnmovedKey) => {
      const words = wordsIn(name);
      const stem = stemOf(wordsIn(table).at(-1) ?? '');
      return (
        /^ids?$/.test(words.at(-1) ?? '') &&
        words.some((word) => stemOf(word) === stem || (word === 'parent' && table === change.table))
      );
    };
    const referred = this.wasChosen(name, value)
      ? undefined
      : equal.find((key) => (target ? key.change.table === target : isNamed(key)));
    return (
      (own ?? referred)?.matcher ?? (typeof value === 'string' ? this.explainText(change, value) : undefined)
    );
  }

  /** Such as 'INV-7'. A text that the solution wrote, or that has the number twice, says nothing of a key. */
  private explainText(change: Change, text: string): Fields | undefined {
    const tokens = tokensOf(text);
    const wasWritten = (token: string) =>
      this.chosen.some(
        ([, value]) => typeof value === 'string' && text.includes(value) && tokensOf(value).includes(token),
      );
    const parts = tokens.map((token) => {
      const equal =
        /^\d+$/.test(token) && tokens.indexOf(token) === tokens.lastIndexOf(token)
          ? (this.unmoved.get(keyTextOf(token)) ?? [])
          : [];
      const key =
        equal.find((each) => isSameValue(each.change, change)) ?? (equal.length === 1 ? equal[0] : undefined);
      return key && !wasWritten(token) ? key.matcher : token;
    });
    const at = parts.findIndex((part) => typeof part !== 'string');
    if (at < 0 || parts.length === 1) return undefined;
    return {
      $text: [tokens.slice(0, at).join(''), parts[at], tokens.slice(at + 1).join('')].filter(Boolean),
    };
  }

  private wasChosen(name: string, value: unknown): boolean {
    return this.chosen.some(
      ([argument, given]) => argument === wordsIn(name).join() && isSameValue(given, value),
    );
  }
}

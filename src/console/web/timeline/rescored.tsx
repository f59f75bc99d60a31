import type { ReplayReport, Step } from '../../../protocol/replies.js';
import { score, tidy } from '../parts/format.js';
import { componentsOf } from './steps.js';

type Pair = [recorded: number | null, now: number | null];

/** What a step earns now, where that is not what was recorded. */
export interface Rescored {
  reward?: Pair;
  components: [name: string, ...Pair][];
}

export function differ([recorded, now]: Pair): boolean {
  return recorded === null || now === null ? recorded !== now : tidy(tidy(now) - tidy(recorded)) !== 0;
}

/** Both as text, with as many digits as it takes to tell them apart. */
export function changeOf(pair: Pair): string[] {
  const texts = pair.map(score);
  return texts[0] === texts[1] ? pair.map((value) => String(tidy(value ?? 0))) : texts;
}

export function changedComponents(recorded: Map<string, number>, now: Map<string, number>) {
  return [...new Set([...recorded.keys(), ...now.keys()])].flatMap((name): Rescored['components'] => {
    const pair: Pair = [recorded.get(name) ?? null, now.get(name) ?? null];
    return differ(pair) ? [[name, ...pair]] : [];
  });
}

/** By the step's number. */
export function rescoresOf(steps: Step[], { rewards, components }: ReplayReport): Map<number, Rescored> {
  const rescores = new Map<number, Rescored>();
  for (const step of steps.slice(1, rewards.length + 1)) {
    const at = step.index - 1;
    const pair: Pair = [step.reward, rewards[at] ?? null];
    const changed = changedComponents(
      new Map(componentsOf(step)),
      new Map(Object.entries(components[at] ?? {})),
    );
    if (differ(pair) || changed.length > 0)
      rescores.set(step.index, { reward: differ(pair) ? pair : undefined, components: changed });
  }
  return rescores;
}

export function ComponentChanges({ of }: { of: Rescored['components'] }) {
  return (
    <ul className="components">
      {of.map(([name, ...pair]) => (
        <li key={name}>
          {name} {changeOf(pair).join(' → ')}
        </li>
      ))}
    </ul>
  );
}

import { useDeferredValue, useLayoutEffect, useMemo, useRef, useState } from 'react';
import { toText } from '../api/json.js';
import type { ReplayReport, Step } from '../../../protocol/replies.js';
import { Choice, Pager } from '../parts/controls.js';
import { Empty } from '../parts/states.js';
import { StepRow } from './step-row.js';
import { read } from './steps.js';

/** Rows in the page at a time, which bounds the cost of drawing however long the episode is. */
const PAGE = 200;
/** An episode of at most this many steps starts with all of them open. */
const FEW = 12;

const KINDS = {
  All: () => true,
  Errors: (step: Step) => read(step).failure !== undefined,
  Rewarded: ({ reward }: Step) => Boolean(reward),
};

interface Props {
  steps: Step[];
  /** Keeps the newest step in view. */
  follow?: boolean;
  /** A step to open and show. */
  target?: number;
  replay?: ReplayReport;
  onFork?: (index: number) => void;
}

export function Timeline({ steps, follow, target, replay, onFork }: Props) {
  const [typed, setTyped] = useState('');
  const [kind, setKind] = useState<keyof typeof KINDS>('All');
  const [all, setAll] = useState<{ open?: boolean; turn: number }>({ turn: 0 });
  const [chosenPage, setPage] = useState<number>();
  const [few] = useState(steps.length <= FEW + 1);
  const list = useRef<HTMLOListElement>(null);
  const last = steps.at(-1)?.index;
  const focus = replay?.difference?.step ?? (follow ? last : target);

  // A new step or difference must not hide behind a filter or another page.
  const [seen, setSeen] = useState({ focus, replay });
  if (seen.focus !== focus || seen.replay !== replay) {
    setSeen({ focus, replay });
    setPage(undefined);
    setTyped('');
    setKind('All');
  }

  const deferred = useDeferredValue(typed.trim().toLowerCase());
  const sought = typed === '' ? '' : deferred;
  const found = useMemo(
    () => steps.filter((step) => KINDS[kind](step) && matches(step, sought)),
    [steps, kind, sought],
  );
  const page =
    chosenPage ??
    Math.floor(
      Math.max(
        0,
        found.findIndex(({ index }) => index === focus),
      ) / PAGE,
    );

  useLayoutEffect(() => {
    const row = list.current?.querySelector<HTMLElement>(`[data-step="${focus}"]`);
    const pane = list.current?.parentElement;
    // A little of the step before stays in view.
    if (pane) pane.scrollTop = row ? row.offsetTop - 40 : 0;
  }, [focus, page, replay]);

  const rescored = ({ index, reward }: Step) => {
    const now = replay?.rewards[index - 1];
    return now === reward || index === replay?.difference?.step ? undefined : now;
  };
  const expanded = all.open ?? few;

  return (
    <section className="card pane" aria-label="Timeline">
      <header className="row">
        <input
          type="search"
          aria-label="Find in steps"
          placeholder="Find text, or #12 for a step"
          value={typed}
          onChange={(event) => (setTyped(event.target.value), setPage(undefined))}
        />
        <Choice
          label="Steps to show"
          options={['All', 'Errors', 'Rewarded']}
          value={kind}
          onChange={(next) => (setKind(next), setPage(undefined))}
        />
        <Pager
          total={found.length}
          size={PAGE}
          page={page}
          onChange={setPage}
          numberAt={(at) => found[at]?.index ?? 0}
        />
        <button className="quiet" onClick={() => setAll({ open: !expanded, turn: all.turn + 1 })}>
          {expanded ? 'Collapse all' : 'Expand all'}
        </button>
      </header>
      <div className="scroll">
        <ol ref={list} key={all.turn}>
          {found.slice(page * PAGE, (page + 1) * PAGE).map((step) => {
            const difference = replay?.difference?.step === step.index ? replay.difference : undefined;
            return (
              <StepRow
                key={`${step.index} ${difference?.path}`}
                step={step}
                openAtFirst={
                  expanded ||
                  found.length === 1 ||
                  (step.index === focus && (all.open ?? true)) ||
                  !!difference
                }
                difference={difference}
                rescored={rescored(step)}
                onFork={onFork}
              />
            );
          })}
        </ol>
        {found.length === 0 && <Empty title="No step matches" />}
      </div>
    </section>
  );
}

const texts = new WeakMap<Step, string>();

function matches(step: Step, sought: string): boolean {
  if (sought === '') return true;
  if (/^#\d+$/.test(sought)) return step.index === Number(sought.slice(1));
  let text = texts.get(step);
  if (text === undefined) {
    const { name, input, output, failure } = read(step);
    texts.set(step, (text = toText([name, input, output, failure, step.metadata]).toLowerCase()));
  }
  return text.includes(JSON.stringify(sought).slice(1, -1));
}

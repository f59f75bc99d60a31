import { useDeferredValue, useLayoutEffect, useMemo, useRef, useState } from 'react';
import { toText } from '../api/json.js';
import type { ModelCall, ReplayReport, Step } from '../../../protocol/replies.js';
import { Choice, Pager } from '../parts/controls.js';
import { Empty } from '../parts/states.js';
import { CallRow } from './call-row.js';
import { interleave, isStep, placeOf, type Entry } from './entries.js';
import { StepRow } from './step-row.js';
import { read } from './steps.js';

/** Rows in the page at a time, which bounds the cost of drawing however long the episode is. */
const PAGE = 200;
/** An episode of at most this many steps starts with all of them open. */
const FEW = 12;

const KINDS = {
  All: () => true,
  Errors: (entry: Entry) => (isStep(entry) ? read(entry).failure : entry.call.error) !== undefined,
  Rewarded: (entry: Entry) => isStep(entry) && Boolean(entry.reward),
};

interface Props {
  steps: Step[];
  calls: ModelCall[];
  /** Keeps the newest step in view. */
  follow?: boolean;
  /** A step to open and show. */
  target?: number;
  replay?: ReplayReport;
  onFork?: (index: number) => void;
}

export function Timeline({ steps, calls, follow, target, replay, onFork }: Props) {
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
  const entries = useMemo(() => interleave(steps, calls), [steps, calls]);
  const found = useMemo(
    () => entries.filter((entry) => KINDS[kind](entry) && matches(entry, sought)),
    [entries, kind, sought],
  );
  const page =
    chosenPage ??
    Math.floor(
      Math.max(
        0,
        found.findIndex((entry) => placeOf(entry) === focus),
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
          numberAt={(at) => (found[at] ? placeOf(found[at]) : 0)}
        />
        <button className="quiet" onClick={() => setAll({ open: !expanded, turn: all.turn + 1 })}>
          {expanded ? 'Collapse all' : 'Expand all'}
        </button>
      </header>
      <div className="scroll">
        <ol ref={list} key={all.turn}>
          {found.slice(page * PAGE, (page + 1) * PAGE).map((step) => {
            if (!isStep(step))
              return (
                <CallRow
                  key={`call ${step.call.index}`}
                  said={step}
                  openAtFirst={expanded || found.length === 1}
                />
              );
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

const texts = new WeakMap<Entry, string>();

function searched(entry: Entry): unknown[] {
  if (!isStep(entry)) {
    // A tool's result is found in its step.
    const news = entry.news.filter(({ role }) => role !== 'tool');
    return [entry.system, news, entry.call.response?.message, entry.call.error];
  }
  const { name, input, output, turn, failure } = read(entry);
  return [name, input, output, turn, failure, { ...entry.metadata, turn_events: undefined }];
}

function matches(entry: Entry, sought: string): boolean {
  if (sought === '') return true;
  if (/^#\d+$/.test(sought)) return isStep(entry) && entry.index === Number(sought.slice(1));
  let text = texts.get(entry);
  if (text === undefined) texts.set(entry, (text = toText(searched(entry)).toLowerCase()));
  return text.includes(JSON.stringify(sought).slice(1, -1));
}

import {
  useCallback,
  useDeferredValue,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
  type UIEvent,
} from 'react';
import type { Difference, ModelCall, Step } from '../../../protocol/replies.js';
import { Choice, Pager } from '../parts/controls.js';
import { tidy } from '../parts/format.js';
import { Empty } from '../parts/states.js';
import { CallRow } from './call-row.js';
import { interleave, isStep, placeOf, type Entry } from './entries.js';
import { matches, stepSought } from './find.js';
import type { Rescored } from './rescored.js';
import { StepRow } from './step-row.js';
import { read } from './steps.js';

/** Rows in the page at a time, which bounds the cost of drawing however long the episode is. */
const PAGE = 200;
/** An episode of at most this many steps starts with all of them open. */
const FEW = 12;

type Rescores = ReadonlyMap<number, Rescored>;

const KINDS = {
  All: () => true,
  Errors: (entry: Entry) => (isStep(entry) ? read(entry).failure : entry.call.error) !== undefined,
  Rewarded: (entry: Entry) => isStep(entry) && tidy(entry.reward ?? 0) !== 0,
  Rescored: (entry: Entry, rescores?: Rescores) => isStep(entry) && rescores?.has(entry.index),
};

interface Props {
  steps: Step[];
  calls: ModelCall[];
  /** A step to open and bring into view, each time that this is another object. */
  aim?: { step: number };
  /** The step that the address names. */
  chosen?: number;
  onChoose?: (index: number) => void;
  /** Someone else is taking steps, and the newest stays in view until the reader turns to another. */
  isLive?: boolean;
  difference?: Difference | null;
  rescores?: Rescores;
  onFork?: (index: number) => void;
}

export function Timeline({
  steps,
  calls,
  aim,
  chosen,
  onChoose,
  isLive,
  difference,
  rescores,
  onFork,
}: Props) {
  const [typed, setTyped] = useState('');
  const [wanted, setKind] = useState<keyof typeof KINDS>('All');
  const [all, setAll] = useState<{ open?: boolean; turn: number }>({ turn: 0 });
  const [chosenPage, setPage] = useState<number>();
  const [few] = useState(steps.length <= FEW + 1);
  const [follows, setFollows] = useState(Boolean(isLive && !aim));
  const pane = useRef<HTMLDivElement>(null);
  const kinds = (Object.keys(KINDS) as (typeof wanted)[]).filter(
    (each) => each !== 'Rescored' || rescores?.size,
  );
  const kind = kinds.includes(wanted) ? wanted : 'All';

  // The step that is aimed at must not hide behind a filter or another page.
  const [seen, setSeen] = useState(aim);
  if (seen !== aim) {
    setSeen(aim);
    setPage(undefined);
    setTyped('');
    setKind('All');
    setFollows(false);
  }

  const deferred = useDeferredValue(typed.trim().toLowerCase());
  const sought = typed === '' ? '' : deferred;
  const entries = useMemo(() => interleave(steps, calls), [steps, calls]);
  const found = useMemo(
    () => entries.filter((entry) => KINDS[kind](entry, rescores) && matches(entry, sought)),
    [entries, kind, sought, rescores],
  );
  const pageOf = (position: number) => Math.floor(Math.max(0, position) / PAGE);
  const lastPage = pageOf(found.length - 1);
  const aimedPage = pageOf(found.findIndex((entry) => isStep(entry) && entry.index === aim?.step));
  const page = follows ? lastPage : Math.min(lastPage, chosenPage ?? aimedPage);

  useLayoutEffect(() => {
    const row = pane.current?.querySelector<HTMLElement>(`[data-step="${aim?.step}"]`);
    // A little of the step before stays in view.
    pane.current?.scrollTo({ top: row ? row.offsetTop - 40 : 0 });
  }, [aim, page]);
  const followedTo = useRef(0);
  useLayoutEffect(() => {
    if (!follows || !pane.current) return;
    pane.current.scrollTo({ top: pane.current.scrollHeight });
    followedTo.current = pane.current.scrollTop;
  }, [follows, found, all]);

  const stay = useCallback(() => (setFollows(false), setPage(page)), [page]);
  const choose = useCallback((index: number) => (stay(), onChoose?.(index)), [stay, onChoose]);
  const scrolled = ({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: UIEvent) =>
    follows && scrollTop < Math.min(followedTo.current, scrollHeight - clientHeight) - 4 && stay();
  const find = (text: string) => {
    setTyped(text);
    setPage(undefined);
    const index = stepSought(text.trim());
    if (index !== undefined && index < steps.length) onChoose?.(index);
  };
  const expanded = all.open ?? few;
  const isOpen = expanded || found.length === 1;

  return (
    <section className="card pane" aria-label="Timeline">
      <header className="row">
        <input
          type="search"
          aria-label="Find in steps"
          placeholder="Find text, or #12 for a step"
          value={typed}
          onChange={({ target }) => find(target.value)}
        />
        <Choice
          label="Steps to show"
          options={kinds}
          value={kind}
          onChange={(next) => (setKind(next), setPage(undefined))}
        />
        <Pager
          total={found.length}
          size={PAGE}
          page={page}
          onChange={(next) => (setFollows(false), setPage(next))}
          numberAt={(at) => (found[at] ? placeOf(found[at]) : 0)}
        />
        {isLive && (
          <label className="row">
            <input type="checkbox" checked={follows} onChange={() => (follows ? stay() : setFollows(true))} />
            Follow
          </label>
        )}
        <button className="quiet" onClick={() => setAll({ open: !expanded, turn: all.turn + 1 })}>
          {expanded ? 'Collapse all' : 'Expand all'}
        </button>
      </header>
      <div className="scroll" ref={pane} onScroll={scrolled}>
        <ol key={all.turn}>
          {found.slice(page * PAGE, (page + 1) * PAGE).map((entry) => {
            if (!isStep(entry))
              return <CallRow key={`call ${entry.call.index}`} said={entry} openAtFirst={isOpen} />;
            const { index } = entry;
            const own = difference?.step === index ? difference : undefined;
            return (
              <StepRow
                key={`${index} ${own?.path}`}
                step={entry}
                openAtFirst={isOpen || (index === aim?.step && (all.open ?? true)) || !!own}
                difference={own}
                rescored={rescores?.get(index)}
                isChosen={index === chosen}
                onChoose={choose}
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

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

/** The row to keep in view: a step, or a model call by its index. */
type Target = { step?: number; call?: number };

const targetOf = (entry: Entry): Target =>
  isStep(entry) ? { step: entry.index } : { call: entry.call.index };

const isTarget = (entry: Entry, target?: Target) =>
  isStep(entry) ? entry.index === target?.step : entry.call.index === target?.call;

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

  const [target, setTarget] = useState<Target | undefined>(aim);
  const [picked, setPicked] = useState(aim?.step);
  const isErasing = useRef(false);

  // The step that is aimed at must not hide behind a filter or another page.
  const [seen, setSeen] = useState(aim);
  if (seen !== aim) {
    setSeen(aim);
    setTarget(aim);
    setPicked(aim?.step);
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
  const aimedPage = pageOf(found.findIndex((entry) => isTarget(entry, target)));
  const page = follows ? lastPage : Math.min(lastPage, chosenPage ?? aimedPage);

  useLayoutEffect(() => {
    const row = pane.current?.querySelector<HTMLElement>(
      `[data-step="${target?.step}"], [data-call="${target?.call}"]`,
    );
    // A little of the step before stays in view.
    pane.current?.scrollTo({ top: row ? row.offsetTop - 40 : 0 });
  }, [target, page, sought, kind]);
  const followedTo = useRef(0);
  useLayoutEffect(() => {
    if (!follows || !pane.current) return;
    pane.current.scrollTo({ top: pane.current.scrollHeight });
    followedTo.current = pane.current.scrollTop;
  }, [follows, found, all]);

  const stay = useCallback(() => {
    setFollows(false);
    setPage(page);
  }, [page]);
  const choose = useCallback(
    (index: number) => {
      stay();
      setPicked(index);
      isErasing.current = false;
      onChoose?.(index);
    },
    [stay, onChoose],
  );
  const scrolled = ({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: UIEvent) =>
    follows && scrollTop < Math.min(followedTo.current, scrollHeight - clientHeight) - 4 && stay();
  /** Before a filter widens: the reader is at the only match, or else at the chosen step, or else at the first match. */
  const keepPlace = () => {
    const first = found[page * PAGE];
    if (found.length === 1) setFollows(false);
    if (picked !== undefined && found.length !== 1) setTarget({ step: picked });
    else if (first) setTarget(targetOf(first));
  };
  const find = (text: string) => {
    // On the way from "#12" to nothing, "#1" is not a choice of step 1.
    const isShorter = text.length < typed.length && typed.startsWith(text);
    if (isShorter && !isErasing.current) keepPlace();
    const index = stepSought(text.trim());
    if (!isShorter && index !== undefined && index < steps.length) choose(index);
    isErasing.current = isShorter;
    setTyped(text);
    setPage(undefined);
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
          onChange={(event) => find(event.target.value)}
        />
        <Choice
          label="Steps to show"
          options={kinds}
          value={kind}
          onChange={(next) => {
            keepPlace();
            setKind(next);
            setPage(undefined);
          }}
        />
        <Pager
          total={found.length}
          size={PAGE}
          page={page}
          onChange={(next) => {
            setFollows(false);
            setPage(next);
          }}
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
            const isOpenAtFirst = isOpen || (isTarget(entry, target) && (all.open ?? true));
            if (!isStep(entry))
              return <CallRow key={`call ${entry.call.index}`} said={entry} openAtFirst={isOpenAtFirst} />;
            const { index } = entry;
            const own = difference?.step === index ? difference : undefined;
            return (
              <StepRow
                key={`${index} ${own?.path}`}
                step={entry}
                openAtFirst={isOpenAtFirst || !!own}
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

import { messageOf } from '../../../../protocol/errors.js';
import type { Backend } from './backend.js';
import { DormantStatements } from './dormant-statements.js';
import type { HiddenState } from './hidden-state.js';
import type { RepliesOwed } from './replies-owed.js';
import { NEW_SESSION, readSession, type SessionState } from './session-state.js';
import { readTexts, sqlOf, typeOf, valuesOf } from './wire.js';

/** Code that other sessions may run, or whose parameters are not those of a Bind. */
const STORES_CODE = /\b(create|alter|prepare)\s/i;

const IS_ACTIVE = 'listens or holds a lock';

export interface Remembered {
  state: SessionState;
  /** For each statement, the places of its parameters that name a setting. */
  nameParameters: Map<string, number[]>;
}

/** What a session is apart from its backend, so that it can go on with another. */
export class SessionMemory {
  private state = NEW_SESSION;
  private nameParameters = new Map<string, number[]>();
  private readonly dormant: DormantStatements;
  /** What its SQL has shown, of why it can't move. */
  private tie?: string;
  /** Why it couldn't move when it was last read. */
  private lastTie?: string;
  /** Whether it has sent anything since then. */
  private hasChanged = false;

  constructor(
    owed: RepliesOwed,
    private readonly hidden: HiddenState,
  ) {
    this.dormant = new DormantStatements(owed);
  }

  get remembered(): Remembered {
    return { state: { ...this.state, statements: this.dormant.all }, nameParameters: this.nameParameters };
  }

  /** For a new backend's start-up message, where they outlast RESET ALL. */
  get parameters(): Record<string, string> {
    const { drawn } = this.state;
    return Object.keys(drawn).length > 0 ? { 'openenv.drawn': JSON.stringify(drawn) } : {};
  }

  recall({ state, nameParameters }: Remembered): void {
    this.state = state;
    this.lastTie = state.needsBackend ? IS_ACTIVE : undefined;
    this.nameParameters = new Map(nameParameters);
    this.dormant.add(state.statements);
  }

  /** Hears of a client's message, and gives those that must be sent ahead of it. */
  before(message: Buffer): Buffer[] {
    const sql = sqlOf(message);
    this.hasChanged = true;
    if (sql !== undefined) this.noteSql(sql, typeOf(message) === 'P' ? readTexts(message, 1)[0] : undefined);
    else if (typeOf(message) === 'B' && this.nameParameters.size > 0) this.noteValues(message);
    return this.dormant.before(message, sql);
  }

  /** Hears a command's tag. */
  onDone(tag: string): void {
    if (tag === 'DISCARD ALL' || tag === 'DEALLOCATE ALL') this.dormant.clear();
    if (tag === 'DISCARD ALL' || tag === 'DISCARD SEQUENCES') this.state = { ...this.state, drawn: {} };
  }

  /** Takes what `backend` has, which must then end. Where it can't, it says why. With `isLast`, it ends in any case. */
  async save(backend: Backend, { isLast }: { isLast: boolean }): Promise<string | undefined> {
    if (this.hasChanged || isLast) this.lastTie = await this.read(backend, isLast);
    this.hasChanged = false;
    return this.lastTie;
  }

  async restore(backend: Backend): Promise<void> {
    if (this.state.setup.length > 0) await backend.ask(...this.state.setup);
  }

  private async read(backend: Backend, isLast: boolean): Promise<string | undefined> {
    const { names, tie = this.tie } = this.hidden;
    if (tie) return tie;
    try {
      const state = await readSession(backend, { names, isLast, drawn: this.state.drawn });
      if (state.tie) return state.tie;
      if (state.needsBackend && !isLast) return IS_ACTIVE;
      this.state = state;
      this.dormant.add(state.statements);
      return undefined;
    } catch (error) {
      return `can't be read: ${messageOf(error)}`;
    }
  }

  private noteSql(sql: string, statement?: string): void {
    const traces = this.hidden.tracesOf(sql);
    if (statement !== undefined) this.nameParameters.delete(statement);
    if (!traces) return;
    const { names, nameParameters, tie } = traces;
    const hasUnseenParameters = statement === undefined && nameParameters.length > 0;
    if (hasUnseenParameters || STORES_CODE.test(sql)) return this.hidden.noteCode(traces);
    this.hidden.noteNames(names);
    this.tie ??= tie;
    if (statement !== undefined && nameParameters.length > 0)
      this.nameParameters.set(statement, nameParameters);
  }

  private noteValues(bind: Buffer): void {
    const places = this.nameParameters.get(readTexts(bind, 2)[1] as string);
    if (!places) return;
    const values = valuesOf(bind);
    this.hidden.noteNames(places.map((place) => values[place]?.toString('latin1') ?? ''));
  }
}

/** What a call into an instance is for. Each has its own chance, so that a read or a new rubric shifts no tool's draws. */
export type Phase = 'build' | 'tick' | 'act' | 'score' | 'read';

/** What a call into an instance is for. Each phase has its own random stream, so that a read or a new rubric shifts no tool's draws. */
export type Phase = 'build' | 'tick' | 'act' | 'score' | 'read';

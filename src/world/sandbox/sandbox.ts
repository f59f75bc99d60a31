export interface ExecOptions {
  stdin?: string | Uint8Array;
  /** Replaces the sandbox's `timeoutS` for this command. */
  timeoutS?: number;
  /** Stops the command, which then gives its output so far. */
  signal?: AbortSignal;
}

/** A command that was stopped has the exit code 137. For any limit but time, the last line of `stderr` names it. */
export interface ExecResult {
  stdout: string;
  stderr: string;
  exitCode: number;
  timedOut: boolean;
}

/**
 * Runs code that a model wrote, apart from the server and from other instances. Inject it.
 * It is bubblewrap's, unless `providers` or `fakes` give another class for this token.
 */
export abstract class Sandbox {
  /** Runs a program, with no shell. Commands share their files and a loopback, but can't see each other's processes. */
  abstract exec(argv: readonly string[], options?: ExecOptions): Promise<ExecResult>;
  /** Makes the folders on the way. A relative path starts in the commands' working folder. */
  abstract writeFile(path: string, data: string | Uint8Array): Promise<void>;
  /** Gives UTF-8 text. */
  abstract readFile(path: string): Promise<string>;
}

import { toJson } from '../protocol/json.js';

export const EXIT = { ok: 0, failed: 1, usage: 2, interrupted: 130 } as const;

/** How often a long command says how far it has come. */
export const PROGRESS_MS = 2000;

/** Says now and then how far a long job has come. Gives the function that ends this. */
export function showProgress(describe: () => string): () => void {
  const timer = setInterval(() => process.stderr.write(`${describe()}\n`), PROGRESS_MS);
  return () => clearInterval(timer);
}

export interface JsonFlag {
  json?: boolean;
}

/** Prints a command's result: one line of JSON, or lines for a person. */
export function report({ json }: JsonFlag, result: object, lines: string[], ok = true): void {
  console.log(json ? toJson(result) : lines.map(printable).join('\n'));
  process.exitCode ??= ok ? EXIT.ok : EXIT.failed;
}

/** Text from a tool or a model must not steer the terminal. */
function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) =>
    JSON.stringify(character)
      .slice(1, -1)
      .replace(/\p{Cc}/u, '?'),
  );
}

export async function flushOutput(): Promise<void> {
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))),
  );
}

/** Ends a command that has nothing to report after an interrupt. */
export class Interrupted extends Error {}

/** Sets the exit code at SIGINT or SIGTERM, and lets `stop` end the work in good order. It gives the function that ends this. */
export function onInterrupt(stop: () => unknown = () => {}): () => void {
  const interrupt = () => {
    process.exitCode = EXIT.interrupted;
    stop();
  };
  // npm passes on a terminal's Ctrl-C, so one key press can arrive twice.
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  return () => void process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
}

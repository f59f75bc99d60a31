import type { EventEmitter } from 'node:events';
import { constants } from 'node:os';
import type { Command } from './commands.js';
import type { Peer } from './peers.js';

/** Why an application has stopped. `crashed` and `timeout` are its own doing, and so may be the policy's. */
export interface Fault {
  kind: 'crashed' | 'timeout' | 'lost';
  cause: string;
}

/** The process of one command, with a child process's events `error`, `exit` and `close`. */
export interface Spawned extends Pick<EventEmitter, 'on' | 'once'> {
  readonly exitCode: number | null;
  readonly signalCode: NodeJS.Signals | null;
  readonly isClone?: boolean;
}

export const CLONING_IS_SUSPECT = 'which may come of its being a clone (app.clone)';

const STOP_SIGNAL = /^SIG(KILL|TERM|INT|HUP|QUIT)$/;
/** As when V8 runs out of its heap, or an addon has a bug. */
const CRASH_SIGNAL = /^SIG(ABRT|SEGV|BUS|ILL|TRAP|FPE)$/;
/** V8 aborts a process that has filled its heap, and tells that from its other aborts only by this line. */
const HEAP_IS_FULL = 'JavaScript heap out of memory';

/** Tells a crash from a kill. `peer` is the command's Node process, and `child` may have yet to exit. */
export function faultOf({ option, isDirect }: Command, child: Spawned, output: string, peer?: Peer): Fault {
  const { exitCode, signalCode } = child;
  // A shell or bubblewrap gives its child's signal as a code.
  const signal =
    signalCode ??
    Object.entries(constants.signals).find(([, number]) => number + 128 === exitCode)?.[0] ??
    '';
  const subject = option === 'command' ? 'it' : `its ${option}`;
  const status = (peer?.ending !== 'itself' && signal) || (exitCode === null ? signal : `code ${exitCode}`);
  if (child.isClone && !peer?.ending && CRASH_SIGNAL.test(signal) && !output.includes(HEAP_IS_FULL))
    return { kind: 'lost', cause: `${subject} exited with ${signal}, ${CLONING_IS_SUSPECT}` };
  // A wrapper may hide how its child ended, and a process that is killed can't say so.
  const wasKilled = peer?.ending
    ? peer.ending === 'signal'
    : STOP_SIGNAL.test(signal) || (!isDirect && peer !== undefined && !CRASH_SIGNAL.test(signal));
  const cause = `${subject} ${wasKilled ? 'was killed from outside, and ' : ''}exited${status && ` with ${status}`}`;
  return { kind: wasKilled ? 'lost' : 'crashed', cause };
}

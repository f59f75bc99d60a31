// V8 hands background tasks to the threads of Node's platform. Even with `--single-threaded` it does so for WebAssembly,
// and so for `fetch`. A child has none of those threads, and would wait for them for ever. So it makes a second platform
// by Node's API for embedders, and gives that one's threads to the first.
import { closeSync, openSync, readSync } from 'node:fs';
import { Unfit } from '../unfit.js';
import { functionNamed, libc, structOfWords } from './libc.js';

const WORD = 8;
/** More than either of the two structures has. */
const WORDS_SEARCHED = 24;
/** `std::make_shared` puts an object this far behind its counters. */
const COUNTERS_BYTES = 16n;

/** `node::per_process::v8_platform`, which points to the platform among other things. */
const PLATFORM_HOLDER = '_ZN4node11per_process11v8_platformE';
/** `node::MultiIsolatePlatform::Create` and `node::GetTracingController`. */
const CREATE = '_ZN4node20MultiIsolatePlatform6CreateEiPN2v817TracingControllerEPNS1_13PageAllocatorE';
const TRACING_CONTROLLER = '_ZN4node20GetTracingControllerEv';

/**
 * In the parent: finds where the platform keeps its threads, by comparing it with a new one. Gives the function that
 * replaces them in a child. Throws `Unfit` for a build of Node that is laid out in another way.
 */
export function preparePlatformThreads(): () => void {
  const unknownBuild = new Unfit(
    `runs on a build of Node ${process.versions.node} whose threads can't be started again`,
  );
  const holder = BigInt(libc.dlsym(null, PLATFORM_HOLDER));
  const isExported = (name: string) => Number(libc.dlsym(null, name)) !== 0;
  if (holder === 0n || !isExported(CREATE) || !isExported(TRACING_CONTROLLER)) throw unknownBuild;
  // C++ returns a `unique_ptr` as C returns a large structure: in memory that the caller provides.
  const create = functionNamed(CREATE, structOfWords(3), ['int', 'uintptr_t', 'uintptr_t']);
  const tracing = functionNamed(TRACING_CONTROLLER, 'uintptr_t', [])();
  const newPlatform = () => BigInt((create(1, tracing, 0) as { words: bigint[] }).words[0] as bigint);

  const sample = wordsAt(newPlatform());
  // Two objects of one class begin with the same pointer to their virtual functions.
  const platform = wordsAt(holder).find((each) => wordsAt(each)[0] === sample[0]);
  const place = sharedPointerIn(sample);
  if (platform === undefined || place < 0 || sharedPointerIn(wordsAt(platform)) !== place) throw unknownBuild;
  const offset = BigInt(place * WORD);
  return () => void libc.memcpy(platform + offset, newPlatform() + offset, 2 * WORD);
}

/** A platform has one `shared_ptr`, which is to the pool of its threads. */
function sharedPointerIn(words: bigint[]): number {
  return words.findIndex((word, at) => word - COUNTERS_BYTES === words[at + 1]);
}

/** By way of the kernel, for which a number that is no address is only an error. */
function wordsAt(address: bigint): bigint[] {
  const words = new BigUint64Array(WORDS_SEARCHED);
  const memory = openSync('/proc/self/mem', 'r');
  try {
    readSync(memory, words, 0, words.byteLength, address);
    return [...words];
  } catch {
    return [];
  } finally {
    closeSync(memory);
  }
}

import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createContext, Script } from 'node:vm';
import release from '@jitl/quickjs-wasmfile-release-sync';
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from 'quickjs-emscripten-core';
import { clip, messageOf } from '../../protocol/errors.js';
import { integerOf, parseExact, parseMessage } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import { driver } from './driver.js';
import { LIMITS } from './limits.js';
import type { Advanced, Answer, Pause, Source } from './messages.js';

// TypeScript has these only among the browser's types.
declare const WebAssembly: {
  compile(bytes: Uint8Array): Promise<object>;
  Memory: new (pages: { initial: number; maximum: number }) => { grow(pages: number): number };
};

const PAGES_A_MB = 16;
const MAX_MESSAGE = 2000;

// The package's types describe its CommonJS build, in which the variant is one level down.
const variant = release as unknown as QuickJSSyncVariant;
const wasmModule = await WebAssembly.compile(
  await readFile(new URL(import.meta.resolve('@jitl/quickjs-wasmfile-release-sync/wasm'))),
);

// QuickJS's own interrupts don't reach into its native routines. V8's timeout stops any WebAssembly.
const timed = { script: new Script('job()'), context: createContext({}) };

/** It has its whole size from the start, though only what is touched is real. So to grow is to pass the limit. */
class FixedMemory extends WebAssembly.Memory {
  isFull = false;

  override grow(): number {
    this.isFull = true;
    throw new RangeError('out of memory');
  }
}

/** One run's QuickJS, in a WebAssembly instance of its own. It is dropped whole, so its handles need no freeing. */
export class Machine {
  private readonly mark = `${randomUUID()}:`;
  private readonly driver: QuickJSHandle;
  private log = '';

  private constructor(
    private readonly context: QuickJSContext,
    private readonly memory: FixedMemory,
    private readonly source: Source,
  ) {
    context.runtime.setMaxStackSize(LIMITS.stackMb * 2 ** 20);
    context.runtime.setInterruptHandler(() => memory.isFull);
    const setup = context.newString(JSON.stringify({ ...source, code: undefined, mark: this.mark }));
    const write = context.newFunction('write', (line) => this.write(line));
    const install = context.evalCode(`(${String(driver)})`, 'driver', { type: 'global', strict: true });
    this.driver = context.callFunction(install.unwrap(), context.undefined, setup, write).unwrap();
  }

  static async create(source: Source, memoryMb: number): Promise<Machine> {
    const pages = memoryMb * PAGES_A_MB;
    const wasmMemory = new FixedMemory({ initial: pages, maximum: pages });
    const quickJs = await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmModule, wasmMemory }));
    return new Machine(quickJs.newContext(), wasmMemory, source);
  }

  /** Starts the code, or gives it the answer to its call. */
  advance(ms: number, answer?: Answer): Advanced {
    const began = performance.now();
    let pause: Pause;
    try {
      timed.context.job = () => {
        if (answer) this.give(answer);
        else this.start();
        this.context.runtime.executePendingJobs().unwrap();
        return this.pause();
      };
      pause = timed.script.runInContext(timed.context, { timeout: Math.max(1, Math.ceil(ms)) }) as Pause;
    } catch (error) {
      const isLate = (error as NodeJS.ErrnoException).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT';
      pause = isLate ? { type: 'over', limit: 'time' } : failed(`The code failed: ${messageOf(error)}`);
    } finally {
      timed.context.job = undefined;
    }
    if (this.memory.isFull) pause = { type: 'over', limit: 'memory' };
    return { pause, log: this.log, ms: performance.now() - began };
  }

  private start(): void {
    const body = `(async function () {${this.source.code}\n})`;
    const compiled = this.context.evalCode(body, 'code.js', { type: 'global' });
    if (compiled.error) this.ask('fail', compiled.error);
    else this.ask('start', compiled.value);
  }

  private give({ data, ...rest }: Answer): void {
    const value = data === undefined ? undefined : parseExact(data);
    const text = JSON.stringify({ ...rest, value }, (_key, each: unknown) => {
      if (typeof each === 'bigint') return this.mark + String(each);
      const size = typeof each === 'number' ? Math.abs(each) : 0;
      return size > Number.MAX_SAFE_INTEGER && size < 1e21
        ? `${this.mark}${integerOf(each as number)}`
        : each;
    });
    const handle = this.context.newString(text);
    if (this.memory.isFull) throw new RangeError('out of memory');
    this.ask('answer', handle);
    handle.dispose();
  }

  private pause(): Pause {
    const text = this.ask('pause').consume((handle) => this.context.getString(handle));
    const { type, name, args, data, message } = JSON.parse(text) as Fields;
    if (type === 'failed') return failed(String(message));
    if (type !== 'call' && data === undefined) return { type: 'returned' };
    const json = String(type === 'call' ? args : data).replace(
      new RegExp(`"${this.mark}(-?\\d+)"`, 'g'),
      '$1',
    );
    const subject = type === 'call' ? "A call's arguments" : 'The result';
    if (Buffer.byteLength(json) > LIMITS.valueBytes)
      return failed(`${subject} passed the limit of ${LIMITS.valueBytes} bytes.`);
    try {
      parseMessage(json);
    } catch (error) {
      return failed(`${subject} can't be sent. ${messageOf(error)}`);
    }
    return type === 'call'
      ? { type, name: String(name).slice(0, MAX_MESSAGE), args: json }
      : { type: 'returned', data: json };
  }

  private ask(method: keyof ReturnType<typeof driver>, ...args: QuickJSHandle[]): QuickJSHandle {
    return this.context.callMethod(this.driver, method, args).unwrap();
  }

  private write(line: QuickJSHandle): void {
    const { logLength } = LIMITS;
    if (this.log.length > logLength) return;
    this.log += `${String(JSON.parse(this.context.getString(line)))}\n`;
    if (this.log.length > logLength)
      this.log = `${this.log.slice(0, logLength)}\n[The log is cut at its limit of ${logLength} characters.]`;
  }
}

function failed(message: string): Pause {
  return { type: 'failed', message: clip(message, MAX_MESSAGE) };
}

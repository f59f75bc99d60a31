import type { Answer, Source } from './messages.js';

interface Asked {
  name: string;
  args: string;
  error: Error;
  resolve(value: unknown): void;
  reject(error: Error): void;
}

/**
 * Runs inside QuickJS, from its own text, so it can use nothing outside itself. It gives the code its globals.
 * Only JSON text crosses to the host, where `mark` and digits stand for a bigint. The code may tamper with all of
 * this, and so the host checks whatever it is given.
 */
export function driver(setup: string, write: (line: string) => void) {
  const { parse, stringify } = JSON;
  const { tools: names, seed, now: startedAt, mark } = parse(setup) as Source & { mark: string };
  const asked: Asked[] = [];
  let now = startedAt;
  let end: object | undefined;

  const plain = (value: unknown): unknown => {
    if (value instanceof Set) return [...(value as Set<unknown>)];
    if (value instanceof Map) return Object.fromEntries(value as Map<string, unknown>);
    return value instanceof Error || value instanceof RegExp ? String(value) : value;
  };
  const faultOf = (value: unknown): string | undefined => {
    if (value instanceof Promise) return 'a promise: an await is missing';
    if (typeof value === 'function' || typeof value === 'symbol') return `a ${typeof value}`;
    if (typeof value !== 'number') return undefined;
    if (!Number.isFinite(value)) return String(value);
    const size = Math.abs(value);
    // From 1e21 a number is written with an exponent, and no longer passes for an exact one.
    return size > Number.MAX_SAFE_INTEGER && size < 1e21
      ? `${value}, which may have been rounded: use a BigInt, such as 9007199254740993n`
      : undefined;
  };
  const encode = (subject: string, whole: unknown): string | undefined => {
    try {
      return stringify(whole, (key, value: unknown) => {
        const fault = faultOf(value);
        if (fault) throw new TypeError(`${key ? stringify(key) : 'it'} is ${fault}`);
        return typeof value === 'bigint' ? mark + String(value) : plain(value);
      });
    } catch (error) {
      throw new TypeError(`${subject} can't be sent as JSON: ${(error as Error).message}`, { cause: error });
    }
  };
  const decode = (text: string): unknown =>
    text.includes(mark)
      ? parse(text, (_key, value: unknown) =>
          typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
        )
      : parse(text);
  const show = (value: unknown): string => {
    if (value instanceof Promise) return '[a promise: an await is missing]';
    const isData = Boolean(value) && typeof value === 'object' && !(value instanceof Error);
    if (!isData) return String(value);
    try {
      return stringify(value, (_key, each: unknown) => (typeof each === 'bigint' ? `${each}n` : plain(each)));
    } catch (error) {
      return `[${String(error)}]`;
    }
  };
  const fail = (error: unknown) => {
    const { stack, tool } = Object(error) as { stack?: unknown; tool?: unknown };
    const line = typeof stack === 'string' ? /code\.js:(\d+)/.exec(stack)?.[1] : undefined;
    const where = [typeof tool === 'string' && `from ${tool}`, line && `line ${line}`].filter(Boolean);
    const what = error instanceof Error ? String(error) : `The code threw ${show(error)}`;
    end = { type: 'failed', message: where.length > 0 ? `${what} (${where.join(', ')})` : what };
  };

  const caller =
    (name: string) =>
    (input: unknown = {}, ...more: unknown[]) =>
      new Promise((resolve, reject) => {
        const args = encode(`The arguments of ${name}`, input);
        if (args?.[0] !== '{' || more.length > 0)
          throw new TypeError(`${name} takes one object of arguments`);
        // Made now, while the stack has the line of the call.
        asked.push({ name, args, resolve, reject, error: new Error() });
      });
  // An unknown name fails as an unknown tool does, where QuickJS would only say "not a function".
  const tools = new Proxy(Object.fromEntries(names.map((name) => [name, caller(name)])), {
    get: (known, name) =>
      typeof name === 'symbol' || name in known || name === 'then' || name === 'toJSON'
        ? (Reflect.get(known, name) as unknown)
        : caller(name),
  });
  const log = (...values: unknown[]) => write(stringify(values.map(show).join(' ')));
  const console = { log, info: log, warn: log, error: log, debug: log, table: log, dir: log };

  // Each reading takes 10 µs, so that a loop that waits for a time ends.
  const read = () => Math.floor((now += 0.01));
  const RealDate = Date;
  RealDate.now = read;
  const OwnDate = new Proxy(RealDate, {
    apply: () => new RealDate(read()).toString(),
    construct: (target, args, made) =>
      Reflect.construct(target, args.length > 0 ? args : [read()], made) as object,
  });
  RealDate.prototype.constructor = OwnDate;
  // Marsaglia's xorshift128.
  let [x = 0, y = 0, z = 0, w = 0] = seed;
  Math.random = () => {
    const t = x ^ (x << 11);
    x = y;
    y = z;
    z = w;
    w = w ^ (w >>> 19) ^ t ^ (t >>> 8);
    return (w >>> 0) / 2 ** 32;
  };
  Object.assign(globalThis, { tools, console, Date: OwnDate });

  return {
    fail,
    start: async (body: () => Promise<unknown>) => {
      try {
        end = { type: 'returned', data: encode('The result', await body()) };
      } catch (error) {
        fail(error);
      }
    },
    answer: (text: string) => {
      const answer = decode(text) as Omit<Answer, 'data'> & { value: unknown };
      const call = asked.shift() as Asked;
      now = Math.max(now, answer.now);
      if (!answer.failure) return call.resolve(answer.value);
      const { message, error_type: type } = answer.failure;
      if (end) log(`${call.name} failed after the code had ended: ${message}`);
      call.reject(Object.assign(call.error, { name: 'ToolError', message, type, tool: call.name }));
    },
    /** Calls that nobody awaits are still made. */
    pause: () => {
      const call = asked[0];
      const stuck = { type: 'failed', message: 'The code awaits a promise that nothing can settle.' };
      return stringify(call ? { type: 'call', name: call.name, args: call.args } : (end ?? stuck));
    },
  };
}

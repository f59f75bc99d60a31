import type { ApplicationConfig } from '@nestjs/core';
import { membersOf, type EnvironmentClass, type EnvironmentOptions } from '../../authoring/decorators.js';
import { StartupError } from '../../protocol/errors.js';
import type { Mode } from '../../protocol/wire.js';
import { enhancersOf, type Enhanced } from './enhancers.js';
import type { Callable } from './members.js';

const KINDS = { guard: 'Guards', interceptor: 'Interceptors', pipe: 'Pipes', filter: 'Filters' } as const;
type Kind = keyof typeof KINDS;

export interface GlobalEnhancer {
  kind: Kind;
  /** An object, or the class of a request-scoped one. */
  enhancer: object;
}

export function globalsOf(config: ApplicationConfig): GlobalEnhancer[] {
  const all = [
    ['guard', config.getGlobalGuards(), config.getGlobalRequestGuards()],
    ['interceptor', config.getGlobalInterceptors(), config.getGlobalRequestInterceptors()],
    ['pipe', config.getGlobalPipes(), config.getGlobalRequestPipes()],
    ['filter', config.getGlobalFilters(), config.getGlobalRequestFilters()],
  ] as const;
  return all.flatMap(([kind, singletons, scoped]) =>
    [...singletons, ...scoped.flatMap(({ metatype }) => metatype ?? [])].map((enhancer) => ({
      kind,
      enhancer,
    })),
  );
}

/** An enhancer stands for its class, but a plain object only for itself. */
function identityOf(enhancer: object): object {
  if (typeof enhancer === 'function') return enhancer;
  return nameOf(enhancer) === 'Object' ? enhancer : enhancer.constructor;
}

function nameOf(entry: object | string): string {
  if (typeof entry === 'string') return entry;
  return typeof entry === 'function' ? entry.name : (entry.constructor?.name ?? 'Object');
}

function matches(entry: object | string, enhancer: object): boolean {
  return typeof entry === 'string' ? entry === nameOf(enhancer) : identityOf(entry) === identityOf(enhancer);
}

/** Global enhancers don't run around tools, though the application may rely on one, as to strip a password's hash. */
export class SkippedGlobals {
  private readonly name: string;
  private readonly listed: readonly (object | string)[];
  /** What stands around each member that a caller can reach. */
  private readonly members: (Enhanced | undefined)[];

  constructor(
    target: EnvironmentClass,
    options: EnvironmentOptions,
    mode: Mode,
    callables: Callable[],
    private readonly hasImports: boolean,
  ) {
    this.name = options.name;
    this.listed = listedIn(options, mode);
    const readers = (['resource', 'prompt'] as const)
      .flatMap((kind) => membersOf(target.prototype as object, kind))
      .filter((member) => (member.mode ?? mode) === mode);
    this.members = [
      ...callables.map(({ enhanced }) => enhanced),
      ...readers.map(({ method }) => enhancersOf(target, method)),
    ];
  }

  /** With `imports`, this throws for those that the author has neither named nor listed. Otherwise it gives a warning for each. */
  check(globals: GlobalEnhancer[]): string[] {
    const faults = globals
      .filter((each) => !this.isRun(each) && !this.listed.some((entry) => matches(entry, each.enhancer)))
      .map(
        ({ kind, enhancer }) =>
          `${nameOf(enhancer)} is a global ${kind}, so it runs on HTTP routes and not around the tools of ${this.name}. To run it there, name it in @Use${KINDS[kind]} on the environment's class. If the tools are right without it, list it in the option skipGlobals.`,
      );
    if (this.hasImports) stopFor(faults);
    return faults;
  }

  /** Throws for each entry of `skipGlobals` that has no effect. */
  checkListed(globals: GlobalEnhancer[]): void {
    stopFor(
      this.listed.flatMap((entry) => {
        const found = globals.filter(({ enhancer }) => matches(entry, enhancer));
        if (found.some((each) => !this.isRun(each))) return [];
        return found.length > 0
          ? `skipGlobals lists ${nameOf(entry)}, which the tools of ${this.name} do run, since the class names it. Remove one of the two.`
          : `skipGlobals lists ${nameOf(entry)}, which is no global guard, interceptor, pipe or filter here. If only one mode has it, make skipGlobals a function of the mode.`;
      }),
    );
  }

  private isRun({ kind, enhancer }: GlobalEnhancer): boolean {
    return this.members.every((enhanced) => enhanced?.[`${kind}s`].some((named) => matches(named, enhancer)));
  }
}

function listedIn({ skipGlobals = [] }: EnvironmentOptions, mode: Mode): (object | string)[] {
  // A class that was given without a list around it is no function of the mode.
  const isByMode = typeof skipGlobals === 'function' && !String(skipGlobals).startsWith('class');
  const list: unknown = isByMode ? skipGlobals(mode) : skipGlobals;
  const isEntry = (entry: unknown): entry is object | string =>
    Boolean(entry) && ['function', 'object', 'string'].includes(typeof entry);
  if (Array.isArray(list) && list.every(isEntry)) return list;
  throw new StartupError(
    'skipGlobals must be a list of classes, objects or class names, such as [ThrottlerGuard].',
  );
}

function stopFor(faults: string[]): void {
  if (faults.length > 0) throw new StartupError(faults.join('\n'));
}

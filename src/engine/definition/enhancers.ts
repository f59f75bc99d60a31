import type { Type } from '@nestjs/common';
import {
  EXCEPTION_FILTERS_METADATA,
  GUARDS_METADATA,
  INTERCEPTORS_METADATA,
  PARAMTYPES_METADATA,
  PIPES_METADATA,
  ROUTE_ARGS_METADATA,
} from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { MetadataScanner } from '@nestjs/core';
import { membersOf, type EnvironmentClass } from '../../authoring/decorators.js';
import type { Schema } from '../../authoring/schemas/schema.js';
import { StartupError } from '../../protocol/errors.js';
import type { Mode } from '../../protocol/wire.js';

const KEYS = {
  guards: GUARDS_METADATA,
  interceptors: INTERCEPTORS_METADATA,
  pipes: PIPES_METADATA,
  filters: EXCEPTION_FILTERS_METADATA,
};

type Kind = keyof typeof KEYS;
type Handler = (...args: never[]) => unknown;

/** What stands around one member: classes or objects, the class's before the member's. */
export interface Enhanced extends Record<Kind, object[]> {
  target: Type;
  handler: Handler;
  /** The declared class of the member's first parameter, for pipes. */
  metatype?: Type;
}

const declaredOn = (holder: object, key: string) =>
  (Reflect.getMetadata(key, holder) as object[] | undefined) ?? [];
const allOn = (holder: object) => Object.values(KEYS).flatMap((key) => declaredOn(holder, key));

/** Undefined where nothing does, so that such a member pays nothing. `member` is a method's name, or a discovered tool's function. */
export function enhancersOf(
  target: EnvironmentClass,
  member: string | Handler,
  input?: Schema,
): Enhanced | undefined {
  const prototype = target.prototype as Record<string, Handler>;
  const handler = typeof member === 'string' ? prototype[member] : member;
  const holders = [target, ...(handler ? [handler] : [])];
  if (holders.flatMap(allOn).length === 0) return undefined;
  const of = (kind: Kind) => holders.flatMap((holder) => declaredOn(holder, KEYS[kind]));
  const types =
    typeof member === 'string' ? (Reflect.getMetadata(PARAMTYPES_METADATA, prototype, member) as Type[]) : [];
  return {
    target: target as Type,
    handler: handler ?? (() => undefined),
    metatype: typeof input === 'function' && !('~standard' in input) ? input : types?.[0],
    guards: of('guards'),
    interceptors: of('interceptors'),
    pipes: of('pipes'),
    filters: of('filters').reverse(),
  };
}

/** The enhancers that Nest has to build for a mode. One that would never run stops the start. */
export function enhancerClassesOf(target: EnvironmentClass, mode: Mode): Type[] {
  const prototype = target.prototype as Record<string, Handler>;
  const members: { method: string; mode?: Mode }[] = [
    ...(['tool', 'resource', 'prompt'] as const).flatMap(
      (kind) => membersOf(prototype, kind) as { method: string }[],
    ),
    { method: 'step', mode: 'simulation' },
  ];
  const used = allOn(target);
  for (const method of new MetadataScanner().getAllMethodNames(prototype)) {
    const own = allOn(prototype[method] as Handler);
    const roles = members.filter((member) => member.method === method);
    if (own.length > 0 && roles.length === 0) {
      throw new StartupError(
        `${target.name}.${method} has a guard, interceptor, pipe or filter that would never run. They run around tools, resources, prompts and step.`,
      );
    }
    refuseParameterDecorators(target, method);
    if (roles.some((member) => (member.mode ?? mode) === mode)) used.push(...own);
  }
  return [...new Set(used.filter((each) => typeof each === 'function'))] as Type[];
}

/** A bare `@Body()` on the first parameter says what happens anyway. */
function refuseParameterDecorators(target: EnvironmentClass, method: string): void {
  type Parameters = Record<string, { index: number; data?: unknown; pipes?: unknown[] }>;
  const parameters = (Reflect.getMetadata(ROUTE_ARGS_METADATA, target, method) ?? {}) as Parameters;
  for (const [key, { index, data, pipes = [] }] of Object.entries(parameters)) {
    if (key === `${RouteParamtypes.BODY}:0` && data === undefined && pipes.length === 0) continue;
    throw new StartupError(
      `Parameter ${index + 1} of ${target.name}.${method} has a decorator for HTTP routes, which would do nothing. The method gets (arguments, context): read context.caller, and put pipes in @UsePipes.`,
    );
  }
}

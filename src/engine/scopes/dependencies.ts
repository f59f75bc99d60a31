import type { InjectionToken, OptionalFactoryDependency, Type } from '@nestjs/common';
import {
  OPTIONAL_DEPS_METADATA,
  OPTIONAL_PROPERTY_DEPS_METADATA,
  PARAMTYPES_METADATA,
  PROPERTY_DEPS_METADATA,
  SELF_DECLARED_DEPS_METADATA,
} from '@nestjs/common/constants.js';
import { quote } from '../../protocol/errors.js';

/** The token in an entry of `inject`, or behind a `forwardRef`. */
export function tokenOf(entry: InjectionToken | OptionalFactoryDependency): InjectionToken {
  if (typeof entry !== 'object' || entry === null) return entry;
  return 'forwardRef' in entry ? (entry.forwardRef as () => InjectionToken)() : tokenOf(entry.token);
}

export function nameOfToken(token: InjectionToken): string {
  return typeof token === 'function' ? token.name : typeof token === 'string' ? quote(token) : String(token);
}

export function classOf(instance: unknown): Type | undefined {
  if (typeof instance !== 'object' || instance === null) return undefined;
  return (Object.getPrototypeOf(instance) as object | null)?.constructor as Type | undefined;
}

/** What Nest would inject into a class. */
export function dependenciesOf(target: Type) {
  const metadata = <T>(key: string) => (Reflect.getMetadata(key, target) as T[] | undefined) ?? [];
  const types = [...metadata<InjectionToken>(PARAMTYPES_METADATA)];
  for (const { index, param } of metadata<{ index: number; param: InjectionToken }>(
    SELF_DECLARED_DEPS_METADATA,
  ))
    types[index] = param;
  const parameters = Array.from({ length: Math.max(types.length, target.length) }, (_, index) => ({
    token: tokenOf(types[index] as InjectionToken),
    optional: metadata<number>(OPTIONAL_DEPS_METADATA).includes(index),
  }));
  const properties = metadata<{ key: string; type: InjectionToken }>(PROPERTY_DEPS_METADATA).map(
    ({ key, type }) => ({
      key,
      token: tokenOf(type),
      optional: metadata<string>(OPTIONAL_PROPERTY_DEPS_METADATA).includes(key),
    }),
  );
  return { parameters, properties, tokens: [...parameters, ...properties].map(({ token }) => token) };
}

import { createRequire } from 'node:module';
import type { TransformationType } from 'class-transformer';
import { classTransformer } from '../../config/libraries.js';

export type Dto = new () => object;

// class-transformer keeps what its decorators declare here, and publishes no other way to read it.
const { defaultMetadataStorage: storage } = createRequire(import.meta.url)(
  'class-transformer/cjs/storage.js',
) as {
  defaultMetadataStorage: {
    _excludeMetadatas: Map<unknown, unknown>;
    findTypeMetadata(target: unknown, property: string): { typeFunction(): Dto } | undefined;
    getStrategy(target: unknown): 'none' | 'excludeAll' | 'exposeAll';
    getExcludedProperties(target: unknown, type: TransformationType): string[];
    getExposedProperties(target: unknown, type: TransformationType): string[];
  };
};

/** What `@Type` declares for a property. */
export function declaredTypeOf(owner: unknown, property: string): Dto | undefined {
  return storage.findTypeMetadata(owner, property)?.typeFunction();
}

/** Whether any class in the process uses `@Exclude`. */
export function isExcludeInUse(): boolean {
  return storage._excludeMetadatas.size > 0;
}

type Filter = (property: string) => boolean;

const filters = new WeakMap<object, Filter>();

/** Tells which of a class's properties `@Exclude` keeps out of a result. */
export function exclusionsOf(target: object): Filter {
  let filter = filters.get(target);
  if (!filter) {
    const { CLASS_TO_PLAIN } = classTransformer().TransformationType;
    const excluded = new Set(storage.getExcludedProperties(target, CLASS_TO_PLAIN));
    const exposed = new Set(storage.getExposedProperties(target, CLASS_TO_PLAIN));
    const all = excludesAll(target);
    filters.set(target, (filter = (property) => excluded.has(property) || (all && !exposed.has(property))));
  }
  return filter;
}

/** An ORM may hand out a subclass of the entity, so `@Exclude()` on a class is inherited here. */
function excludesAll(target: object | null): boolean {
  if (!target) return false;
  const strategy = storage.getStrategy(target);
  return strategy === 'none'
    ? excludesAll(Object.getPrototypeOf(target) as object | null)
    : strategy === 'excludeAll';
}

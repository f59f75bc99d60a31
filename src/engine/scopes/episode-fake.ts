import type { FactoryProvider, Type } from '@nestjs/common';
import { frames } from '../../world/world.js';
import { makerOf, type Maker } from './maker.js';

/** A `useClass` fake: one for each episode, behind one stand-in that every singleton can hold. */
export class EpisodeFake {
  readonly maker: FactoryProvider<Maker<object>>;
  readonly spareMaker: FactoryProvider<Maker<object>>;

  constructor(readonly type: Type) {
    this.maker = makerOf(type);
    this.spareMaker = makerOf(type);
  }

  /** Leads to the calling episode's fake and, outside any episode, to `spare`. */
  standIn(spare: object): object {
    const current = () => frames.getStore()?.world.fakes.get(this)?.() ?? spare;
    // A method that a singleton has taken off the object still finds its episode when it is called.
    const late = (method: object, key: string | symbol) =>
      new Proxy(method, {
        apply: (_method, _this, args) => {
          const target = current();
          return Reflect.apply(Reflect.get(target, key) as () => unknown, target, args) as unknown;
        },
      });
    return new Proxy(Object.create(this.type.prototype as object) as object, {
      get: (_, key) => {
        const value: unknown = Reflect.get(current(), key);
        return typeof value === 'function' && key !== 'constructor' ? late(value, key) : value;
      },
      set: (_, key, value) => Reflect.set(current(), key, value),
      has: (_, key) => Reflect.has(current(), key),
      deleteProperty: (_, key) => Reflect.deleteProperty(current(), key),
      ownKeys: () => Reflect.ownKeys(current()),
      getOwnPropertyDescriptor: (_, key) => {
        const descriptor = Reflect.getOwnPropertyDescriptor(current(), key);
        return descriptor && { ...descriptor, configurable: true };
      },
    });
  }
}

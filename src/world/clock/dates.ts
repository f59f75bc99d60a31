/** Makes `new Date()` and `Intl.DateTimeFormat` follow `Date.now`. By themselves they read the system's time. */
export function followDates(): void {
  const RealDate = Date;
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    construct: (target, args, newTarget) =>
      Reflect.construct(target, args.length > 0 ? args : [RealDate.now()], newTarget) as object,
    apply: () => new RealDate(RealDate.now()).toString(),
  });

  const { prototype } = Intl.DateTimeFormat;
  const real = Object.getOwnPropertyDescriptors(prototype) as Record<
    'format' | 'formatToParts',
    PropertyDescriptor
  >;
  Object.defineProperty(prototype, 'format', {
    get(this: Intl.DateTimeFormat) {
      const format = real.format.get?.call(this) as Intl.DateTimeFormat['format'];
      return (date = RealDate.now()) => format(date);
    },
  });
  prototype.formatToParts = function (date = RealDate.now()) {
    return (real.formatToParts.value as Intl.DateTimeFormat['formatToParts']).call(this, date);
  };
}

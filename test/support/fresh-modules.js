// A module hook. It loads an environment's own files anew for each start, since many read variables as they load.
let starts;

export function initialize(data) {
  starts = data;
}

export async function resolve(specifier, context, next) {
  const resolved = await next(specifier, context);
  const isOwn = resolved.url.startsWith('file:') && !/\/(node_modules|dist)\/|\?/.test(resolved.url);
  return isOwn ? { ...resolved, url: `${resolved.url}?start=${Atomics.load(starts, 0)}` } : resolved;
}

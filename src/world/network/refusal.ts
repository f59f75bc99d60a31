import { context, createContextKey } from '@opentelemetry/api';
import { outside, simulatedFrame, type World } from '../world.js';
import { describeDestination, type Destination } from './destination.js';

/** OpenTelemetry sets this while it exports spans, which it may start to do inside a tool. */
const IS_EXPORTING = createContextKey('OpenTelemetry SDK Context Key SUPPRESS_TRACING');

/** The world of the episode whose code is running. Effects, and the export of spans, belong to none. */
export function callingWorld(): World | undefined {
  const world = simulatedFrame()?.world;
  return world && !context.active().getValue(IS_EXPORTING) ? world : undefined;
}

/** Where the episode may not use `destination`, this counts a tool error and gives the error for its client. */
export function refusalOf(destination: Destination, world: World | undefined): Error | undefined {
  // The log may write to a connection of its own, which must not be refused in turn.
  if (!world || !outside(() => world.owner.connections?.refuses(destination))) return undefined;
  world.toolErrors.note();
  const message = `The connection to ${describeDestination(destination)} was refused: an episode may use it only in an effect, or if allowConnections lists it.`;
  return Object.assign(new Error(message), { code: 'EPERM' });
}

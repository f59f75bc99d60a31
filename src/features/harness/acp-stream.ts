import type { AnyMessage, Stream } from '@agentclientprotocol/sdk';
import { isFields } from '../../protocol/wire.js';
import { MAX_LINE_BYTES, readLines } from '../../world/processes/lines.js';
import type { ProcessTree } from '../../world/processes/process-tree.js';

const MAX_STRAY_LINES = 1000;
const MAX_REQUESTS = 10_000;
const MAX_UNREAD_BYTES = 64 * 2 ** 20;

/**
 * A child's stdio, as the SDK takes it. The SDK's own would answer or print every stray line, without end.
 * A banner is passed over here, and a flood is a `fault`.
 */
export function acpStream(
  { child }: ProcessTree,
  update: (params: unknown) => void,
  fault: (cause: string) => void,
): Stream {
  const awaited = new Set<unknown>();
  let stray = 0;
  let requests = 0;
  let isOpen = true;
  const messageIn = (line: string): AnyMessage | undefined => {
    try {
      const message: unknown = JSON.parse(line);
      const isKnown =
        isFields(message) && message.jsonrpc === '2.0' && ('method' in message || awaited.delete(message.id));
      return isKnown ? (message as AnyMessage) : undefined;
    } catch {
      return undefined;
    }
  };
  return {
    readable: new ReadableStream({
      start(controller) {
        const read = (line: string) => {
          if (!isOpen) return;
          const message = messageIn(line);
          // The SDK would print an error for each kind of update that is newer than it.
          if (message && !('id' in message))
            return message.method === 'session/update' ? update(message.params) : undefined;
          if (message && 'method' in message && ++requests > MAX_REQUESTS) {
            isOpen = false;
            return fault(`it made more than ${MAX_REQUESTS} requests in a turn`);
          }
          if (message) {
            if ((controller.desiredSize ?? 0) < 0) child.stdout.pause();
            return controller.enqueue(message);
          }
          if (++stray <= MAX_STRAY_LINES) return;
          isOpen = false;
          fault(`it wrote more than ${MAX_STRAY_LINES} lines that are not ACP on standard output`);
        };
        readLines(child.stdout, read, () => fault(`it wrote a line of more than ${MAX_LINE_BYTES} bytes`));
      },
      pull: () => void child.stdout.resume(),
      cancel() {
        isOpen = false;
        child.stdout.resume();
      },
    }),
    writable: new WritableStream({
      write(message) {
        if (child.stdin.writableLength > MAX_UNREAD_BYTES) return fault('it does not read its input');
        if ('method' in message && message.method === 'session/prompt') stray = requests = 0;
        if ('method' in message && 'id' in message) awaited.add(message.id);
        child.stdin.write(`${JSON.stringify(message)}\n`);
      },
    }),
  };
}

import { z } from 'zod';
import { Environment, Tool } from '../../authoring.js';

const Message = z.object({ message: z.string() });
type Message = z.infer<typeof Message>;

@Environment({ name: 'echo', description: 'Sends a message back.' })
export default class Echo {
  @Tool({ description: 'Return the message.', input: Message, annotations: { readOnlyHint: true } })
  echo_message({ message }: Message) {
    return message;
  }

  @Tool({
    description: 'Return the message and its length in characters.',
    input: Message,
    annotations: { readOnlyHint: true },
  })
  echo_with_length({ message }: Message) {
    // Code points, as Python counts them.
    return { message, length: message.length - (message.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0) };
  }
}

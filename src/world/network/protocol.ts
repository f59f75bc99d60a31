/** Takes the chunks of a stream in order, and gives the offsets in each at which a message ends. */
export interface Splitter {
  endsIn(chunk: Buffer): number[];
  /** False in the middle of a message. */
  readonly isBetweenMessages: boolean;
}

/** A protocol in which each request gets one reply, in order. */
export interface Protocol {
  /** Whether a write is the first request. `earlierWrites` counts those that the socket has made before it. */
  startsWith(chunk: Buffer, earlierWrites: number): boolean;
  splitRequests(): Splitter;
  splitReplies(): Splitter;
  /** Whether an error reply for each request is all that the client waits for after this write. */
  canAnswer(chunk: Buffer): boolean;
  errorReply(message: string): Buffer;
}

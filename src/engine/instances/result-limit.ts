import { ToolError } from '../../authoring/tool-error.js';

/** Bounds what one call may return, so that one caller's excess is not the whole server's memory. */
export class ResultLimit {
  constructor(private readonly maxBytes: number) {}

  get message(): string {
    return `The result is larger than the limit of ${this.maxBytes} bytes (OPENENV_MAX_RESULT_BYTES).`;
  }

  isPassedBy(text = ''): boolean {
    // A character is at most three bytes, so most texts need no counting.
    return (
      text.length > this.maxBytes ||
      (text.length * 3 > this.maxBytes && Buffer.byteLength(text) > this.maxBytes)
    );
  }

  /** Refuses a text before it is copied. */
  early<T>(value: T): T {
    return typeof value === 'string' ? this.check(value, value) : value;
  }

  check<T>(result: T, text?: string, other?: string): T {
    if (this.isPassedBy(text) || this.isPassedBy(other)) throw new ToolError(this.message);
    return result;
  }
}

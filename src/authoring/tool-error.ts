/** A refusal that the caller should read. The text of any other exception stays in the log. */
export class ToolError extends Error {
  override readonly name = 'ToolError';
  /** The `error_type` on the wire. `transport_error` says that a service behind the tool was out of reach. */
  readonly type: 'execution_error' | 'invalid_args' | 'transport_error';

  constructor(message: string, options: { type?: ToolError['type']; cause?: unknown } = {}) {
    super(message, options);
    this.type = options.type ?? 'execution_error';
  }
}

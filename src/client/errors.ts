import type { ErrorCode, Fields, ToolErrorType } from '../protocol/wire.js';

/** The base of every error that a client throws. */
export class ClientError extends Error {
  override readonly name: string = this.constructor.name;
}

/** The server could not be reached, or the connection was lost. */
export class ConnectionError extends ClientError {}

/** The server refused the token, or wanted one. */
export class AuthenticationError extends ClientError {}

/** No reply came in time. The request may still have run. */
export class TimeoutError extends ClientError {}

/** The client's mode does not allow this. */
export class ModeError extends ClientError {}

/** The server answered with an error. `code` is OpenEnv's on `/ws`, JSON-RPC's on `/mcp`, or else the HTTP status. */
export class ServerError extends ClientError {
  constructor(
    message: string,
    readonly code: ErrorCode | number,
    readonly data: Fields = {},
  ) {
    super(message);
  }
}

/** A tool ran and failed, or could not be called as asked. */
export class ToolCallError extends ClientError {
  constructor(
    readonly toolName: string,
    readonly errorType: ToolErrorType,
    message: string,
  ) {
    super(message);
  }
}

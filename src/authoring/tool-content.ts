import type { ContentBlock, Fields } from '../protocol/wire.js';

/** Return one from a tool to send images, audio or resources, with an optional structured value beside them. */
export class ToolContent {
  constructor(
    readonly blocks: readonly ContentBlock[],
    readonly structured?: Fields,
  ) {}
}

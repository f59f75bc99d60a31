import { parseLeniently } from '../../protocol/json.js';
import type { Fields } from '../../protocol/wire.js';
import type { Answer, Block } from '../answer.js';
import { isCutShort } from '../chat.js';
import { namedEvent, type Fault, type Writer } from './dialect.js';

/**
 * Writes a dialect whose stream has one block open at a time. An endpoint may interleave its tool calls, so a later
 * block waits until the arguments of the open one are whole.
 */
export abstract class BlockWriter implements Writer {
  /** The place of the block that is open, or is next. */
  protected index = 0;
  private hasBegun = false;
  private isOpen = false;
  private isSilent = false;
  private events = '';

  more(answer: Answer): string {
    this.advance(answer, false);
    return this.flush();
  }

  end(answer: Answer): string {
    this.advance(answer, true);
    this.finish(answer);
    return this.flush();
  }

  fail(fault: Fault): string {
    this.failed(fault);
    return this.flush();
  }

  whole(answer: Answer): Fields {
    this.isSilent = true;
    this.advance(answer, true);
    return this.finish(answer);
  }

  protected abstract begin(answer: Answer): void;
  protected abstract open(block: Block): void;
  protected abstract extend(block: Block, text: string): void;
  protected abstract close(block: Block, isCutShort: boolean): void;
  /** Sends the last events, and gives the whole reply. */
  protected abstract finish(answer: Answer): Fields;
  protected abstract failed(fault: Fault): void;

  protected blocksOf(answer: Answer): Block[] {
    return answer.blocks;
  }

  protected send(type: string, data?: Fields): void {
    if (!this.isSilent) this.events += namedEvent({ type, ...data });
  }

  private advance(answer: Answer, isOver: boolean): void {
    if (!this.hasBegun) this.begin(answer);
    this.hasBegun = true;
    const blocks = this.blocksOf(answer);
    for (let block; (block = blocks[this.index]); this.index++) {
      // A call's name is whole once its arguments begin.
      if (!isOver && block.kind === 'call' && !(block.name && block.text)) return;
      if (!this.isOpen) this.open(block);
      this.isOpen = true;
      if (block.unsent) this.extend(block, block.unsent);
      block.unsent = '';
      const isLast = this.index === blocks.length - 1;
      if (!isOver && (isLast || (block.kind === 'call' && !isWholeObject(block.text)))) return;
      this.close(block, isLast && isCutShort(answer.finishReason));
      this.isOpen = false;
    }
  }

  private flush(): string {
    const { events } = this;
    this.events = '';
    return events;
  }
}

function isWholeObject(text: string): boolean {
  return text.trimEnd().endsWith('}') && parseLeniently(text) !== undefined;
}

// What a client sends in Redis's protocol.

const LINE_END = '\r\n';

export function encode(words: string[]): string {
  return `*${words.length}${LINE_END}${words.map((word) => `$${word.length}${LINE_END}${word}${LINE_END}`).join('')}`;
}

/** Cuts what a client sends into commands. As Latin-1, each character is one byte. */
export class CommandReader {
  private text = '';
  /** How long the text must be before another attempt can succeed. */
  private needed = 0;

  get isEmpty(): boolean {
    return this.text === '';
  }

  /** Gives each whole command as its words. A line that is no list of words is given as it is, for Redis to judge. */
  read(chunk: Buffer): (string[] | string)[] {
    const commands: (string[] | string)[] = [];
    this.text += chunk.toString('latin1');
    for (let command; this.text.length >= this.needed && (command = this.next()) !== undefined;)
      commands.push(command);
    return commands;
  }

  private next(): string[] | string | undefined {
    const { text } = this;
    let at = 0;
    const line = () => {
      const end = text.indexOf('\n', at) + 1;
      return end === 0 ? undefined : text.slice(at, (at = end));
    };
    const taken = <T>(command: T) => {
      this.text = text.slice(at);
      this.needed = 0;
      return command;
    };
    const head = line();
    if (head === undefined) return undefined;
    if (!/^\*\d+\r\n$/.test(head)) return taken(head);
    const words: string[] = [];
    while (words.length < parseInt(head.slice(1))) {
      const size = line();
      if (size === undefined) return undefined;
      if (!/^\$\d+\r\n$/.test(size)) return taken(text.slice(0, at));
      const end = at + parseInt(size.slice(1));
      this.needed = end + LINE_END.length;
      if (text.length < this.needed) return undefined;
      words.push(text.slice(at, end));
      at = this.needed;
    }
    return taken(words);
  }
}

const MAX_LENGTH = 64;
/** What the APIs of models take as the name of an argument. */
export const ARGUMENT_NAME = /^[a-zA-Z0-9_.-]{1,64}$/;
const SPELLED = { '<=': '_lte', '>=': '_gte', '<': '_lt', '>': '_gt', '!': '_not' };

/** A name of its own for each of `names`, in their order. One that is fit already is kept, the first time. */
export function argumentNames(names: string[]): string[] {
  const taken = new Set(names.filter((name) => ARGUMENT_NAME.test(name)));
  const unused = new Set(taken);
  return names.map((name) => {
    if (unused.delete(name)) return name;
    const words = name
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .replace(/[<>]=?|!/g, (sign) => SPELLED[sign as keyof typeof SPELLED])
      .match(/[a-zA-Z0-9.-]+/g);
    const stem = (words?.join('_') ?? 'argument').slice(0, MAX_LENGTH - 4);
    let plain = stem;
    for (let count = 2; taken.has(plain); count++) plain = `${stem}_${count}`;
    taken.add(plain);
    return plain;
  });
}

/** A double click, or a key that is held, is one command: a step can't be taken back. */
export function ignoreRepeats(): void {
  const ignore = (event: Event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  const isWithin = ({ target }: Event, selector: string) =>
    target instanceof Element && target.closest(selector);
  addEventListener(
    'click',
    (event) => event.detail > 1 && isWithin(event, '[data-once]') && ignore(event),
    true,
  );
  addEventListener(
    'keydown',
    (event) =>
      event.repeat && event.key === 'Enter' && isWithin(event, 'input, [data-once]') && ignore(event),
    true,
  );
}

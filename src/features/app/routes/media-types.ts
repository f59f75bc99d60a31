export const FORM = 'application/x-www-form-urlencoded';
export const MULTIPART = 'multipart/form-data';

/** A media type without its parameters, in lower case. */
export const essenceOf = (type: string): string => type.replace(/;.*/s, '').trim().toLowerCase();

export const isJsonType = (type: string): boolean => /^application\/([\w.-]+\+)?json$/.test(essenceOf(type));

export const isTextType = (type: string): boolean =>
  /^text\/|[/+-](xml|json|ndjson|jsonl|yaml|graphql|javascript|sql)$/.test(essenceOf(type));

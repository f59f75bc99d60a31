/** The lower-case words of a name in any convention: `APIKey`, `api_key` and `api-key` all give `api` and `key`. */
export function wordsOf(name: string): string[] {
  const spaced = name.replace(/([a-z\d])(?=[A-Z])|([A-Z])(?=[A-Z][a-z]{2})/g, '$& ');
  return spaced.toLowerCase().match(/[a-z\d]+/g) ?? [];
}

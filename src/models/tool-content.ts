import { toJson } from '../protocol/json.js';
import type { CallToolObservation, ContentBlock, Fields } from '../protocol/wire.js';

const AUDIO_FORMATS: Record<string, string | undefined> = {
  'audio/wav': 'wav',
  'audio/x-wav': 'wav',
  'audio/mpeg': 'mp3',
  'audio/mp3': 'mp3',
};

/** What a model gets of a tool call. A tool's message holds only text, so `media` must follow in one from the user. */
export function forModel({ result, error }: Partial<CallToolObservation>): { text: string; media: Fields[] } {
  if (error) return { text: `Error: ${error.message}`, media: [] };
  const media: Fields[] = [];
  const attach = (mimeType = '', data: string) => {
    const format = AUDIO_FORMATS[mimeType];
    if (format) media.push({ type: 'input_audio', input_audio: { data, format } });
    else if (mimeType.startsWith('image/'))
      media.push({ type: 'image_url', image_url: { url: `data:${mimeType};base64,${data}` } });
    else return `[${mimeType || 'binary data'}, which can't be shown]`;
    return `[${mimeType}, attached below]`;
  };
  const textOf = (block: ContentBlock): string => {
    if (block.type === 'text') return block.text;
    if (block.type === 'resource_link') return toJson(block);
    if (block.type !== 'resource') return attach(block.mimeType, block.data);
    return 'text' in block.resource
      ? block.resource.text
      : attach(block.resource.mimeType, block.resource.blob);
  };
  const texts = result?.content.map(textOf) ?? [];
  const isOnlyStructured = result?.structured_content && !result.content.some(({ type }) => type === 'text');
  return {
    text: [...texts, ...(isOnlyStructured ? [toJson(result.structured_content)] : [])].join('\n'),
    media,
  };
}

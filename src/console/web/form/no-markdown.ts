import type { ReactNode } from 'react';

/** Stands in for the form library's Markdown renderer, so that no text of a schema can become a link or an image. */
export const Markdown = ({ children }: { children?: ReactNode }) => children;

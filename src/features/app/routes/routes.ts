import { ToolError } from '../../../authoring/tool-error.js';
import { quote, StartupError } from '../../../protocol/errors.js';

export const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'];
export const PARAMETER = /\{([^{}]+)\}/g;

export interface Route {
  method: string;
  /** With a `{name}` for each parameter. */
  path: string;
}

export const textOf = ({ method, path }: Route): string => `${method} ${path}`;

export const isRead = ({ method }: Route): boolean => /^(GET|HEAD|OPTIONS)$/.test(method);

export const parametersIn = (path: string): string[] =>
  [...path.matchAll(PARAMETER)].map(([, name]) => name as string);

export function parseRoute(text: string): Route {
  const [, word = '', path = ''] = /^\s*(\w+)\s+(\/(?:\{[^{}]*\}|[^\s{])*)\s*$/.exec(text) ?? [];
  const method = word.toUpperCase();
  if (METHODS.includes(method)) return { method, path };
  throw new StartupError(
    `A route is a method and a path, such as "GET /users/{id}", not ${quote(String(text))}.`,
  );
}

export function invalid(message: string): ToolError {
  return new ToolError(message, { type: 'invalid_args' });
}

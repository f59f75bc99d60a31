import { Injectable } from '@nestjs/common';
import { CHAT } from '../../models/dialects/chat.js';
import { estimateTokens } from '../../models/dialects/count-tokens.js';
import type { Dialect } from '../../models/dialects/dialect.js';
import { readMessagesRequest } from '../../models/dialects/messages-request.js';
import { MESSAGES } from '../../models/dialects/messages.js';
import { RESPONSES } from '../../models/dialects/responses.js';
import type { Fields } from '../../protocol/wire.js';
import type { HttpCall } from '../http/http-call.js';
import { Route, type RouteInfo } from '../http/route.js';
import { ownFault, sendFault } from './faults.js';
import { bodyOf, ModelGateway } from './model-gateway.js';

function speaking(dialect: Dialect, summary: string, required: string): RouteInfo {
  return {
    summary,
    access: 'episode',
    body: { type: 'object', required: [required] },
    refuse: (http, failure) => sendFault(http, dialect, ownFault(failure)),
  };
}

/** The routes of the model gateway. */
@Injectable()
export class ModelController {
  constructor(private readonly gateway: ModelGateway) {}

  @Route(
    'POST',
    '/v1/chat/completions',
    speaking(CHAT, "Call the model, in OpenAI's chat completions", 'messages'),
  )
  chat(http: HttpCall): Promise<void> {
    return this.gateway.answer(http, CHAT);
  }

  @Route('POST', '/v1/responses', speaking(RESPONSES, "Call the model, in OpenAI's responses", 'input'))
  responses(http: HttpCall): Promise<void> {
    return this.gateway.answer(http, RESPONSES);
  }

  @Route('POST', '/v1/messages', speaking(MESSAGES, "Call the model, in Anthropic's messages", 'messages'))
  messages(http: HttpCall): Promise<void> {
    return this.gateway.answer(http, MESSAGES);
  }

  @Route('POST', '/v1/messages/count_tokens', speaking(MESSAGES, "Estimate a prompt's tokens", 'messages'))
  countTokens(http: HttpCall): Fields {
    return { input_tokens: estimateTokens(readMessagesRequest(bodyOf(http), this.gateway.target)) };
  }

  /** One list has the fields of both OpenAI's and Anthropic's. */
  @Route('GET', '/v1/models', {
    summary: 'Name the one model',
    access: 'episode',
    refuse: (http, failure) =>
      sendFault(http, http.headers['anthropic-version'] ? MESSAGES : CHAT, ownFault(failure)),
  })
  models(): Fields {
    const id = this.gateway.target.model;
    const openAi = { object: 'model', created: 0, owned_by: 'openenv' };
    const anthropic = { type: 'model', display_name: id, created_at: new Date(0).toISOString() };
    return {
      object: 'list',
      data: [{ id, ...openAi, ...anthropic }],
      has_more: false,
      first_id: id,
      last_id: id,
    };
  }
}

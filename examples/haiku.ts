import { ChatModel, Environment, modelJudge, sequence, Tool, type ScoredStep } from 'openenv-nest';
import { z } from 'zod';

const Poem = z.object({ poem: z.string().max(500) });

const model = new ChatModel({
  url: process.env.JUDGE_URL ?? 'http://127.0.0.1:8001/v1',
  model: process.env.JUDGE_MODEL ?? 'judge',
  apiKey: process.env.JUDGE_API_KEY,
  timeoutS: 8,
});

const rubric = sequence<string>({
  three_lines: (poem) => poem.trim().split('\n').length === 3,
  quality: modelJudge(model, (poem) => `How good is this as a haiku on rain?\n${JSON.stringify(poem)}`),
});

@Environment({ name: 'haiku', maxSteps: 1 })
export default class Haiku {
  private poem = '';

  reset() {
    return { prompt: 'Write a haiku on rain.' };
  }

  @Tool({ description: 'Hand in the poem.', input: Poem })
  submit({ poem }: z.infer<typeof Poem>) {
    this.poem = poem;
  }

  async score(step: ScoredStep) {
    return { ...(await rubric(this.poem, step)), done: true };
  }
}

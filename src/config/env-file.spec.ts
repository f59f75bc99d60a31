import { parseEnvFile } from './env-file.js';

describe('a .env file', () => {
  it.each([
    'OPENENV_MODE=production\nRETAIL_DATA_DIR=/srv/été\n',
    '\ufeffOPENENV_MODE=production\r\n\r\nRETAIL_DATA_DIR=/srv/été',
    'OPENENV_MODE=production\rRETAIL_DATA_DIR=/srv/été\r',
    '  export OPENENV_MODE = "production"  # live\n# PORT=1\n\tRETAIL_DATA_DIR=\'/srv/été\' \n',
  ])('reads the same from %j', (text) => {
    expect(parseEnvFile(Buffer.from(text))).toEqual({
      OPENENV_MODE: 'production',
      RETAIL_DATA_DIR: '/srv/été',
    });
  });

  it.each([
    [
      Buffer.from('PORT=1\nRETAIL_DATABASE_URL=sqlite:été.db', 'latin1'),
      /line 2: .*RETAIL_DATABASE_URL is not UTF-8/,
    ],
    ['OPENENV_INFRA_TOKEN=${SECRET}', /line 1: .*OPENENV_INFRA_TOKEN is not filled in/],
    ['OPENENV_INFRA_TOKEN=$MY_SECRET', /OPENENV_INFRA_TOKEN is not filled in/],
    ['OPENENV_AGENT_TOKEN="$(cat token)"', /OPENENV_AGENT_TOKEN is not filled in/],
    ['RETAIL_DATA_DIR="${HOME}/retail"', /RETAIL_DATA_DIR is not filled in/],
  ])('stops the start rather than misread case %#', (file, message) => {
    expect(() => parseEnvFile(file)).toThrow(message);
  });

  it("leaves single-quoted text, and other programs' variables, as they are", () => {
    expect(parseEnvFile("RETAIL_MODEL='${a}'\nOTHER=${b}")).toEqual({ RETAIL_MODEL: '${a}', OTHER: '${b}' });
  });
});

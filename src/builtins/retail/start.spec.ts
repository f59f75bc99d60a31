import { join } from 'node:path';
import { folderOf, smallShop } from '../../../test/support/small-shop.js';
import { startServer } from '../../index.js';

async function start(files, settings = {}) {
  const folder = folderOf(files);
  const all = {
    OPENENV_STORE: 'off',
    RETAIL_DATA_DIR: folder,
    ...(typeof settings === 'function' ? settings(folder) : settings),
  };
  await (await startServer({ environment: 'retail', port: 0, settings: all })).close();
}

describe("retail's start", () => {
  it.each(Object.keys(smallShop()))('stops where %s is missing', async (name) => {
    await expect(start({ ...smallShop(), [name]: undefined })).rejects.toThrow(
      new RegExp(`RETAIL_DATA_DIR.*/${name} can't be read`),
    );
  });

  it.each([
    ['db.json', /line 2, column 10: not valid JSON/, () => '{\n"users": }'],
    [
      'db.json',
      /users\.ada\.address\.zip: .*expected string/,
      (db) => void (db.users.ada.address.zip = 83702),
    ],
    ['db.json', /orders\.#card\.status/, (db) => void (db.orders['#card'].status = 'Pending')],
    [
      'db.json',
      /orders\.#card\.user_id: no record has the id "bo"/,
      (db) => void (db.orders['#card'].user_id = 'bo'),
    ],
    [
      'db.json',
      /products\.cap\.product_id: it must equal its key/,
      (db) => void (db.products.cap.product_id = 'hat'),
    ],
    ['policy.md', /is empty/, () => '\n'],
    ['tasks.json', /1\.id: an earlier task/, (tasks) => void (tasks[1].id = 'cancel')],
    [
      'tasks.json',
      /0\.evaluation_criteria: .*"Actions"/,
      ([task]) => void (task.evaluation_criteria = { Actions: [] }),
    ],
    [
      'tasks.json',
      /0\.evaluation_criteria\.actions\.0\.name/,
      ([task]) => void (task.evaluation_criteria.actions[0].name = 'cancel'),
    ],
    ['tasks.json', /0\.initial_state/, ([task]) => void (task.initial_state = {})],
    [
      'split_tasks.json',
      /test\.1: tasks\.json has no task with the id "9"/,
      (splits) => void splits.test.push('9'),
    ],
    ['split_tasks.json', /at least one split/, () => ({})],
  ])('names %s and %s', async (name, place, spoil) => {
    const files = smallShop();
    files[name] = spoil(files[name]) ?? files[name];
    await expect(start(files)).rejects.toThrow(new RegExp(`/${name}.*${place.source}`));
  });

  const MODEL = { RETAIL_MODEL: 'm', RETAIL_MODEL_URL: 'http://127.0.0.1:8001/v1' };
  it.each([
    [/RETAIL_DATABASE_URL must be/, { RETAIL_DATABASE_URL: 'shop.db' }],
    [/both RETAIL_MODEL_URL and RETAIL_MODEL/, { RETAIL_MODEL: 'm' }],
    [/RETAIL_MODEL_URL must be/, { ...MODEL, RETAIL_MODEL_URL: 'localhost:8001' }],
    [
      /RETAIL_MODEL_URL must be/,
      { ...MODEL, RETAIL_MODEL_URL: `${MODEL.RETAIL_MODEL_URL}/chat/completions` },
    ],
    [/RETAIL_MODEL_API_KEY must be [\w ]+\.$/, { ...MODEL, RETAIL_MODEL_API_KEY: 'Bearer key' }],
    [/RETAIL_MODEL_API_KEY_FILE, not both/, { RETAIL_MODEL_API_KEY: 'a', RETAIL_MODEL_API_KEY_FILE: 'b' }],
    [
      /RETAIL_DATABASE_URL_FILE: .*can't be read/,
      (folder) => ({ RETAIL_DATABASE_URL_FILE: join(folder, 'absent') }),
    ],
    [
      /RETAIL_DATABASE_URL: .*not a database/,
      (folder) => ({ OPENENV_MODE: 'production', RETAIL_DATABASE_URL: `sqlite:${join(folder, 'db.json')}` }),
    ],
  ])('stops with %s', async (message, settings) => {
    await expect(start(smallShop(), settings)).rejects.toThrow(message);
  });
});

// Plain JavaScript, so that a benchmark can use it as well as a test.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

/** Starts the Chromium that is on the PATH, with its own use of the network switched off. */
export function launchChromium() {
  // The headless shell has no windows to draw, and takes less than half the time.
  const executablePath = ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome']
    .flatMap((name) => (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name)))
    .find((path) => existsSync(path));
  if (!executablePath)
    throw new Error('Chromium is not on the PATH. On Debian: apt-get install chromium-headless-shell');
  const args = [
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-domain-reliability',
    '--disable-sync',
    '--enable-bfcache',
    '--no-pings',
    '--no-proxy-server',
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  ];
  // Playwright would turn off the cache by which a browser's Back restores a page.
  return chromium.launch({ executablePath, args, ignoreDefaultArgs: ['--disable-back-forward-cache'] });
}

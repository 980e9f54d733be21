// Drives reports in headless Chromium. It needs playwright-core on NODE_PATH.
//
// usage: browser.js CHECK[,CHECK...] PAGE [EXPECTED]
//
// The checks are in checks.js. EXPECTED is JSON: the loop's summary, and what the first screen must say.
'use strict';
const assert = require('node:assert');
const { execSync } = require('node:child_process');
const { pathToFileURL } = require('node:url');
const { chromium } = require('playwright-core');
const checks = require('./checks.js');

(async () => {
  const [names, file, expected = '{}'] = process.argv.slice(2);
  const address = pathToFileURL(file).href;
  const executablePath = execSync('command -v chromium').toString().trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  try {
    for (const name of names.split(',')) {
      const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
      const faults = [];
      page.on('pageerror', error => faults.push(error.message));
      page.on('console', message => faults.push(message.text()));
      page.on('request', request => request.url().startsWith(address) || faults.push(request.url()));
      const opened = performance.now();
      await page.goto(address);
      try {
        await checks[name](page, { ...JSON.parse(expected), opened });
      } finally {
        assert.deepEqual(faults, [], name);
      }
      await page.close();
    }
  } finally {
    await browser.close();
  }
})();

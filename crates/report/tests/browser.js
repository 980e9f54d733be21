// Drives a report in headless Chromium. It needs playwright-core on NODE_PATH.
//
// usage: browser.js walk PAGE    from a lap to an IOC's source, on the suite of suite.sh
//        browser.js time PAGE    prints the milliseconds until the page and then a run are shown
'use strict';
const assert = require('node:assert');
const { execSync } = require('node:child_process');
const { pathToFileURL } = require('node:url');
const { chromium } = require('playwright-core');

const MARKUP = "</script><img src=x onerror=document.title='pwned'><!-- beacon to ";

async function walk(page, address) {
  const faults = [];
  page.on('pageerror', error => faults.push(error.message));
  page.on('console', message => faults.push(message.text()));
  page.on('request', request => request.url() === address || faults.push(request.url()));
  await page.goto(address);

  await page.click('.chart a.kept');
  assert.match(await page.innerText('#lap-1 .diff .added'), /<b>always<\/b>/);
  await page.click('#lap-1 .chip.better');
  const value = await page.innerText('.claim code');
  await page.click('.claim button:text("call 2")');
  assert.equal(await page.innerText('.call[open] .output'), MARKUP + value);
  assert.equal(await page.innerText('.call[open] .output mark'), value);
  assert.equal(await page.innerText('dialog .skill'), 'triage');
  await page.click('.claim button:text("evidence")');
  assert.match(await page.innerText('.source b'), /^app\.log, line 1$/);
  assert.equal(await page.innerText('.source pre'), MARKUP + value);
  assert.equal(await page.locator('img, .diff b').count(), 0);
  assert.doesNotMatch(await page.title(), /pwned/);

  await page.keyboard.press('Escape');
  await page.click('#heat td a.better');
  await page.click('dialog [aria-label=Close]');
  await page.click('.cluster[data-fault*=T1071]');
  const listed = await page.locator('.listed code').allInnerTexts();
  assert.deepEqual(new Set(listed), new Set(['train-1']));

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  assert.notEqual(await background(), light);
  await page.click('#theme');
  assert.equal(await background(), light);
  assert.deepEqual(faults, []);
}

async function time(page, address) {
  const start = performance.now();
  await page.goto(address);
  await page.waitForSelector('#heat td a');
  const opened = performance.now();
  await page.click('#heat td a');
  await page.waitForSelector('dialog .call');
  console.log(Math.round(opened - start), Math.round(performance.now() - opened));
}

(async () => {
  const [action, file] = process.argv.slice(2);
  const executablePath = execSync('command -v chromium').toString().trim();
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  try {
    await { walk, time }[action](await browser.newPage(), pathToFileURL(file).href);
  } finally {
    await browser.close();
  }
})();

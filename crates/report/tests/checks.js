// What a reader must be able to see and do. Each check gets a freshly opened page.
'use strict';
const assert = require('node:assert');

const MARKUP = "</script><img src=x onerror=document.title='pwned'><!-- beacon to ";
const PHONE = { width: 375, height: 667 };

const texts = (page, selector) => page.locator(selector).allTextContents();
const viewOf = page => page.evaluate(() => Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
const openLaps = page => page.$$eval('.lap[open]', laps => laps.map(lap => lap.dataset.lap));
const shownRuns = page => page.$$eval('dialog[open] .side', sides => sides.map(side => side.dataset.run));
const hasFocus = (page, selector) => page.evaluate(it => Boolean(document.activeElement.closest(it)), selector);
const descends = numbers => numbers.every((number, place) => place === 0 || number <= numbers[place - 1]);
const number = text => Number(text.replace('−', '-'));
const points = score => (score * 100).toFixed(1);
const figure = (page, name) => page.locator(`.figures div:has(dt:text-is("${name}")) dd`).allTextContents();

async function isInView(page, selector) {
  const { y, height } = await page.locator(selector).first().boundingBox();
  return y >= 0 && y + height <= page.viewportSize().height;
}

async function showAll(page, list) {
  while (await page.locator(`${list} > .more`).count()) await page.click(`${list} > .more`);
}

/** Where the edits are and what to do, without scrolling; and every figure says what it is. */
exports.firstScreen = async (page, { outcome, files, next, summary }) => {
  assert.equal(await page.textContent('.headline .badge'), outcome);
  assert.match(await page.innerText('#files'), new RegExp(files));
  assert.match(await page.innerText('#next'), new RegExp(next));
  assert.ok(await isInView(page, '.figures'));
  for (const note of await texts(page, '.figures dd.faint')) assert.ok(note.split(' ').length > 3, note);
  const reason = await page.innerText('#reason');
  if (/\bp [<=]/.test(reason)) assert.match(reason, /Here p is/);
  if (/guard/.test(reason)) assert.match(reason, /A guard is/);
  if (summary?.gain != null) {
    const [scores, meaning] = await figure(page, 'Held-out score');
    assert.equal(scores, `${points(summary.before)} → ${points(summary.after)}`);
    assert.match(meaning, /kept out of the search/);
  }
  if (outcome === 'unproven' && !summary.saving) {
    const [chance, meaning] = await figure(page, 'Chance it is better');
    assert.ok(Math.abs(parseInt(chance) - summary.chance_better * 100) <= 1, chance);
    assert.ok(meaning.replace('−', '-').includes(points(summary.expected_gain)), meaning);
  }
  await page.setViewportSize(PHONE);
  assert.ok(await isInView(page, '.status'));
};

/** What the failures still cost is what the train score lacks. */
exports.remainder = async (page, { summary }) => {
  await showAll(page, '#failure-list');
  const lost = (await texts(page, '.cluster .lost')).reduce((sum, text) => sum + Number(text.split(' → ')[1]), 0);
  assert.ok(Math.abs(100 - lost - summary.train[1] * 100) < 1, `${lost} remain of ${summary.train}`);
};

/** The terminal, the headline, the drawn line read against its axis, and the last lap all agree. */
exports.trainScore = async (page, { summary }) => {
  const ends = (await figure(page, 'Train score'))[0].split(' → ');
  if (summary) assert.deepEqual(ends, summary.train.map(points));
  assert.equal((await texts(page, '.lap .score')).at(-1), ends[1]);
  const drawn = await page.$eval('#score-line', panel => {
    const ticks = [...panel.querySelectorAll('text')].map(text => [Number(text.getAttribute('y')), Number(text.textContent)]);
    const [[y0, low], [y1, high]] = [ticks[0], ticks.at(-1)];
    const path = panel.querySelector('path');
    return [0, path.getTotalLength()].map(at => low + (path.getPointAtLength(at).y - y0) / (y1 - y0) * (high - low));
  });
  drawn.forEach((score, end) => assert.ok(Math.abs(score - ends[end]) < 0.15, `${drawn} is drawn for ${ends}`));
};

exports.sorting = async (page, { summary }) => {
  await page.click('#by-gain');
  await page.reload();
  await showAll(page, '#lap-list');
  const gains = (await texts(page, '.lap .gain')).filter(Boolean).map(number);
  assert.ok(descends(gains) && gains[0] > gains.at(-1), `${gains}`);
  assert.equal(await page.locator('.lap .badge.kept').count(), summary.kept);
  assert.equal(await page.locator('.lap .badge.reverted').count(), summary.reverted);
  await page.click('#by-lap');
  assert.ok(descends(await page.$$eval('.lap', laps => laps.map(lap => -lap.dataset.lap))));
};

exports.sideBySide = async page => {
  await page.fill('#filter', 'final');
  await page.click('.listed:has(.badge:text-is("final"))');
  const [left, right] = await Promise.all((await page.locator('.side .answer').all()).map(it => it.boundingBox()));
  assert.ok(left.y === right.y && left.x + left.width <= right.x);
  assert.equal(await page.innerText('.side:last-child .result .badge'), 'final');
  assert.equal(await page.locator('.side:last-child .chip.reverted').count(), 0);
  await page.keyboard.press('Escape');

  const lap = await page.getAttribute('.lap:has(.badge.reverted)', 'data-lap');
  await page.click(`#lap-${lap} summary`);
  await page.click(`#lap-${lap} .chip`);
  const [without, own] = await shownRuns(page);
  const marks = `.chip.reverted:text-is("lap ${lap}, reverted")`;
  assert.equal(await page.locator(`.side ${marks}`).count(), 1);
  assert.match((await texts(page, '#pick-run option')).join(), /\breverted\b/);
  const ids = await page.$$eval('#pick-run option', options => options.map(it => it.value));
  const third = ids.find(id => ![without, own].includes(id));
  await page.selectOption('#pick-beside', third);
  await page.reload();
  assert.ok((await shownRuns(page)).includes(third));
};

/** Each step has an address of its own, which a reload, Back and Forward all bring back. */
exports.address = async page => {
  const state = async () => [await viewOf(page), await openLaps(page), await shownRuns(page), await page.inputValue('#filter'), await page.innerText('#found')];
  const steps = [
    [() => page.click('.columns a[href="#lap-1"]'), { lap: '1' }],
    [() => page.click('#lap-2 summary'), { lap: '2' }],
    [() => page.click('#lap-2 .chip'), { lap: '2' }, true],
    [() => page.click('dialog [aria-label=Close]'), { lap: '2' }],
    [() => page.locator('#filter').pressSequentially('lap 1'), { lap: '2', filter: 'lap 1' }],
    [() => page.click('.listed'), { lap: '2', filter: 'lap 1' }, true],
  ];
  const states = [await state()];
  for (const [step, { lap, filter }, hasRun = false] of steps) {
    await step();
    const now = await state();
    const [view, laps, runs] = now;
    assert.deepEqual([view.lap, laps, view.filter, runs.includes(view.run)], [lap, [lap], filter, hasRun]);
    await page.reload();
    assert.deepEqual(await state(), now);
    states.push(now);
  }
  for (const earlier of states.slice(0, -1).reverse()) {
    await page.goBack();
    assert.deepEqual(await state(), earlier);
  }
  await page.goForward();
  assert.deepEqual(await state(), states[1]);

  const bare = page.url().split('#')[0];
  await page.goto('about:blank');
  await page.goto(`${bare}#lap=2&run=gone&at=%22]`);
  assert.deepEqual([await openLaps(page), await shownRuns(page)], [['2'], []]);
  assert.ok(await isInView(page, '#lap-2 summary'));
};

/** On a suite in which the start's costliest failure is mended, and many small ones remain. */
exports.failures = async page => {
  const first = await page.locator('.cluster').count();
  const left = Number(/\((\d+) left\)/.exec(await page.innerText('#failure-list .more'))[1]);
  await showAll(page, '#failure-list');
  const lost = (await texts(page, '.cluster .lost')).map(text => text.split(' → ').map(Number));
  assert.ok(lost.length === first + left && lost.length > 14);
  assert.ok(descends(lost.map(([, remains]) => remains)) && !descends(lost.map(([start]) => start)));
  await page.click('.cluster:has-text("wrong verdict: gave INCONCLUSIVE, expected MALICE")');
  assert.match(await page.innerText('#found'), /^20 of /);
  await page.click('.cluster[data-fault*=T1071]');
  assert.deepEqual(new Set(await texts(page, '.listed code')), new Set(['train-1']));
};

/** From a lap to the call and the line behind a claim, all of which hold markup. */
exports.evidence = async page => {
  await page.click('.columns a.kept');
  assert.match(await page.innerText('#lap-1 .diff .added'), /<b>always<\/b>/);
  await page.click('#lap-1 .chip.better');
  const value = await page.innerText('.claim code');
  await page.click('.claim button:text("call 2")');
  assert.equal(await page.innerText('.call[open] .output'), MARKUP + value);
  assert.equal(await page.innerText('.call[open] .output mark'), value);
  assert.equal(await page.innerText('dialog .skill'), 'triage');
  await page.click('.claim button:text("evidence")');
  // Line 1 holds the value too.
  assert.equal(await page.innerText('.source p'), 'app.log, line 2 The report cites this record.');
  assert.equal(await page.innerText('.source pre'), MARKUP + value);
  assert.equal(await page.locator('img, .diff b').count(), 0);
  assert.doesNotMatch(await page.title(), /pwned/);
};

exports.theme = async page => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  assert.notEqual(await background(), light);
  await page.click('#theme');
  assert.equal(await background(), light);
};

/** Nothing is wider than the screen or lost past its edge, but for the two parts that scroll sideways. */
exports.phone = async page => {
  await page.setViewportSize(PHONE);
  const overflowing = () => page.$$eval('body *', all => all
    .filter(it => it.checkVisibility() && !it.closest('.scrolls *, .side + .side') && it.getBoundingClientRect().right > innerWidth + 1)
    .map(it => it.outerHTML.slice(0, 80)));
  if (await page.locator('.lap').count()) await page.click('.lap summary');
  assert.deepEqual(await overflowing(), []);
  await page.click('nav a[href="#runs"]');
  assert.ok(await isInView(page, '#filter'));
  await page.click('.listed');
  assert.deepEqual(await overflowing(), []);
  await page.locator('.side:last-child .answer').scrollIntoViewIfNeeded();
  assert.ok(await isInView(page, 'dialog [aria-label=Close]'));
};

exports.keyboard = async page => {
  const press = key => page.keyboard.press(key);
  const tabTo = async selector => {
    let presses = 0;
    for (; !await hasFocus(page, selector); presses++) {
      assert.ok(presses < 70, `${selector} is too far`);
      await press('Tab');
    }
    return presses;
  };
  await tabTo('.skip');
  assert.ok(await isInView(page, '.skip:focus'));
  while (!await hasFocus(page, '#runs')) {
    assert.ok(await tabTo('.skip') <= 1);
    await press('Enter');
  }
  assert.ok(await tabTo('#filter') <= 2);

  await page.focus('#theme');
  await tabTo('#heat table');
  const cell = () => page.evaluate(() => document.activeElement.title);
  const first = await cell();
  await press('ArrowDown');
  const second = await cell();
  assert.notEqual(second, first);
  await press('Tab');
  assert.ok(!await hasFocus(page, '#heat table'));
  await press('Shift+Tab');
  await press('Enter');
  for (const key of [...Array(40).fill('Tab'), ...Array(40).fill('Shift+Tab')]) {
    await press(key);
    assert.ok(await hasFocus(page, 'dialog'));
  }
  await page.focus('#pick-run');
  const before = await shownRuns(page);
  await press(await page.$eval('#pick-run', it => it.selectedIndex) ? 'ArrowUp' : 'ArrowDown');
  assert.notDeepEqual(await shownRuns(page), before);
  assert.ok(await hasFocus(page, '#pick-run'));
  await press('Escape');
  await page.waitForFunction(() => !location.hash.includes('run='));
  assert.equal(await cell(), second);
};

/** Prints the milliseconds until the page and then a run are shown. */
exports.time = async (page, { opened }) => {
  await page.waitForSelector('#heat td a');
  const shown = performance.now();
  await page.click('#heat td a');
  await page.waitForSelector('dialog .call');
  console.log(Math.round(shown - opened), Math.round(performance.now() - shown));
};

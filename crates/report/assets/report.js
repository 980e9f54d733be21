// The heat map, the lists of runs, and the links between them.

const [indexLine, ...detailLines] = document.getElementById('data').textContent.split('\n');
const [arms, best, kept, runs] = JSON.parse(indexLine);
const dialog = document.getElementById('run');
const filter = document.getElementById('filter');

/** For each case, its runs by arm. */
const cases = new Map();
runs.forEach((run, place) => {
  run.place = place;
  if (!cases.has(run.case)) cases.set(run.case, []);
  (cases.get(run.case)[run.arm] ??= []).push(run);
});

const mean = list => list.reduce((sum, run) => sum + run.score, 0) / list.length;
const armName = arm => arms[arm].name;
const caseName = run => run.held_out ? `${run.case} (held out)` : run.case;
const trend = change => change > 0.05 ? 'better' : change < -0.05 ? 'worse' : 'level';

/** The runs that stand for an arm on a case: its own, or else its nearest ancestor's. */
function standing(id, arm) {
  while (arm != null && !cases.get(id)[arm]) arm = arms[arm].parent;
  return cases.get(id)[arm];
}

/** What an arm's own edit did to a case. */
function effect(id, arm) {
  // Runs are shared, so an edit may have met the case only beside others.
  const shared = () => cases.get(id).filter((_, other) => !arms[other].lap && arms[other].laps.includes(arms[arm].lap)).flat();
  const [own, before] = [cases.get(id)[arm] ?? shared(), standing(id, arms[arm].parent)];
  if (!own.length) return null;
  const change = before ? mean(own) - mean(before) : 0;
  const scores = [before, own].filter(Boolean).map(list => Math.round(mean(list))).join(' → ');
  return { run: own[0], change, words: `${id}: ${scores}` };
}

function drawHeatMap() {
  const edits = arms.flatMap((arm, place) => arm.lap ? [place] : []);
  const cell = (run, tone, depth, title, text) => el('td', { class: text != null && 'end' },
    el('a', { href: `#run-${run.place}`, class: tone, style: `--depth: ${depth}%`, title, 'aria-label': title }, text));
  const scoreCell = (id, arm) => {
    const list = standing(id, arm);
    return list ? cell(list[0], 'after', 4 + mean(list) * 0.42, `${id}, ${armName(arm)}`, Math.round(mean(list))) : el('td', { class: 'end' });
  };
  const editCell = (id, arm) => {
    const found = effect(id, arm);
    if (!found) return el('td', {});
    const tone = trend(found.change);
    const depth = tone === 'level' ? 55 : Math.min(100, 35 + Math.abs(found.change));
    return cell(found.run, tone, depth, `Lap ${arms[arm].lap}, ${found.words}`);
  };
  const row = ({ id, first }) => el('tr', {},
    el('th', { class: 'clipped', scope: 'row' }, caseName(first)),
    scoreCell(id, 0),
    best > 0 && scoreCell(id, best),
    edits.map(arm => editCell(id, arm)),
    el('td', { class: 'rest' }));

  // The cases that moved most come first, and then those that score worst.
  const rows = [...cases].map(([id, byArm]) => {
    const scores = byArm.flatMap(list => [mean(list)]);
    const [low, high] = [Math.min(...scores), Math.max(...scores)];
    return { id, first: byArm.find(Boolean)[0], spread: high - low, low };
  }).sort((a, b) => b.spread - a.spread || a.low - b.low);
  const lapHead = arm => el('th', {}, el('a', { href: `#lap-${arms[arm].lap}`, class: kept.includes(arms[arm].lap) && 'kept' }, arms[arm].lap));
  const body = el('tbody', {});
  const heat = document.getElementById('heat');
  heat.append(el('table', {},
    el('thead', {}, el('tr', {}, el('th', {}), el('th', {}, 'start'), best > 0 && el('th', {}, 'end'), edits.map(lapHead))),
    body));
  paged(rows, 30, row, body, heat);
}

function drawList() {
  const wanted = filter.value.trim().toLowerCase();
  const fits = run => [run.case, ...run.faults].some(text => text.toLowerCase().includes(wanted)) || armName(run.arm).endsWith(wanted);
  // What the best instructions still get wrong comes first.
  const rank = run => standing(run.case, best)?.includes(run) ? 0 : run.arm === 0 ? 1 : 2;
  const found = runs.filter(fits).map(run => [rank(run), run])
    .sort(([a, one], [b, other]) => a - b || one.score - other.score).map(([, run]) => run);
  const list = document.getElementById('list');
  list.replaceChildren(found.length ? '' : el('p', { class: 'more faint' }, 'No run fits.'));
  paged(found, 12, run => el('a', { class: 'listed', href: `#run-${run.place}` },
    el('code', { class: 'clipped' }, caseName(run)),
    el('span', { class: 'faint' }, armName(run.arm)),
    el('span', { class: 'number' }, Math.round(run.score)),
    el('span', { class: 'clipped faint' }, run.faults.join(', '))), list);
}

/** Adds a lap's trial to it when it is first opened. */
function fillLap(lap) {
  const arm = arms.findIndex(arm => arm.lap === Number(lap.dataset.lap));
  if (arm < 0 || lap.querySelector('.chips')) return;
  const effects = [...cases.keys()].map(id => effect(id, arm)).filter(Boolean)
    .sort((a, b) => Math.abs(b.change) - Math.abs(a.change));
  const [chips, holder] = [el('div', { class: 'chips' }), el('div', {})];
  holder.append(chips);
  paged(effects, 12, found => el('a', { class: `chip ${trend(found.change)}`, href: `#run-${found.run.place}` }, found.words), chips, holder);
  lap.querySelector('.inside').append(el('h4', {}, 'Trial'), holder);
}

/** Leaves a dozen laps in view, the kept ones before any other. */
function foldLaps() {
  const isKept = lap => kept.includes(Number(lap.dataset.lap));
  const later = [...document.querySelectorAll('.lap')].sort((a, b) => isKept(b) - isKept(a)).slice(12);
  if (later.length < 4) return;
  const hide = hidden => later.forEach(lap => { lap.hidden = hidden; });
  const button = el('button', { class: 'more', click: () => { hide(false); button.remove(); } }, `Show ${later.length} more laps`);
  hide(true);
  document.getElementById('lap-list').append(button);
}

function openRun(run) {
  // The case's other runs, without those that only repeat the score before them.
  const distinct = cases.get(run.case).flat()
    .filter((other, place, all) => other === run || other.arm === best || other.score !== all[place - 1]?.score);
  dialog.replaceChildren(
    el('header', {}, el('b', {}, caseName(run)), el('span', { class: 'suite' }, `${armName(run.arm)}, score ${run.score}`),
      el('button', { 'aria-label': 'Close', click: () => dialog.close() }, '×')),
    el('article', { tabindex: -1, autofocus: '' },
      distinct.length > 1 && el('p', { class: 'chips' }, distinct.slice(0, 40).map(other =>
        el('a', { class: 'chip', href: `#run-${other.place}`, 'aria-current': other === run }, `${armName(other.arm)}: ${Math.round(other.score)}`))),
      runView(run, JSON.parse(detailLines[run.line] ?? 'null'))));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

function follow() {
  const [kind, number] = location.hash.slice(1).split('-');
  if (kind === 'run' && runs[number]) return openRun(runs[number]);
  dialog.close();
  const lap = kind === 'lap' && document.getElementById(`lap-${number}`);
  if (lap) Object.assign(lap, { open: true, hidden: false }).scrollIntoView();
}

addEventListener('hashchange', follow);
dialog.addEventListener('click', event => event.target === dialog && dialog.close());
// Without the run in the address, its link works a second time.
dialog.addEventListener('close', () => location.hash.startsWith('#run-') && !dialog.open && location.replace('#-'));
filter.addEventListener('input', drawList);
for (const lap of document.querySelectorAll('.lap')) lap.addEventListener('toggle', () => fillLap(lap));
for (const cluster of document.querySelectorAll('.cluster')) {
  cluster.addEventListener('click', () => { filter.value = cluster.dataset.fault; drawList(); });
}
document.getElementById('theme').addEventListener('click', () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = isDark ? 'light' : 'dark';
});

foldLaps();
drawHeatMap();
drawList();
follow();

// The table of cases, the list of runs, and a lap's trial.

function drawHeatMap() {
  const edits = arms.filter(arm => arm.lap).map(arm => arm.lap);
  const cell = (view, tone, depth, title, text) => el('td', { class: text != null && 'end' },
    el('a', { href: address(view), tabindex: -1, class: tone, style: `--depth: ${depth}%`, title, 'aria-label': title }, text));
  const scoreCell = (id, list, when) => list.length
    ? cell({ run: worst(list).id }, 'after', 4 + mean(list) * 0.42, `${id}: ${Math.round(mean(list))} at the ${when}`, Math.round(mean(list)))
    : el('td', { class: 'end' });
  const editCell = (id, lap) => {
    const found = effect(id, lap);
    if (!found) return el('td', {});
    const tone = trend(found.change);
    const depth = tone === 'level' ? 55 : Math.min(100, 35 + Math.abs(found.change));
    return cell(found.view, found.shared ? `${tone} shared` : tone, depth, `Lap ${lap}, ${found.words}`);
  };
  const row = ({ id, first }) => el('tr', {},
    el('th', { class: 'clipped', scope: 'row', title: id }, caseName(first)),
    scoreCell(id, atStart(id), 'start'),
    hasFinal && scoreCell(id, atEnd(id), 'end'),
    edits.map(lap => editCell(id, lap)),
    el('td', { class: 'rest' }));

  // The cases that moved most come first, and then those that score worst.
  const rows = [...cases].map(([id, list]) => {
    const scores = [...Map.groupBy(list, run => run.arm).values()].map(mean);
    const [low, high] = [Math.min(...scores), Math.max(...scores)];
    return { id, first: list[0], spread: high - low, low };
  }).sort((a, b) => b.spread - a.spread || a.low - b.low);
  const lapHead = lap => el('th', {}, el('a', { href: `#lap-${lap}`, tabindex: -1, title: `Lap ${lap}`, class: kept.includes(lap) && 'kept' }, lap));
  const body = el('tbody', {});
  const table = el('table', {},
    el('thead', {}, el('tr', {}, el('th', {}), el('th', {}, 'start'), hasFinal && el('th', {}, 'end'), edits.map(lapHead))),
    body);
  byId('heat').append(el('div', { class: 'scrolls' }, table));
  paged(rows, 20, row, body, byId('heat'));
  moveByArrows(table);
}

/** Makes a table one stop for the Tab key, within which the arrow keys move. */
function moveByArrows(table) {
  let stop = table.querySelector('tbody a');
  if (stop) stop.tabIndex = 0;
  table.addEventListener('focusin', ({ target }) => {
    stop.tabIndex = -1;
    (stop = target).tabIndex = 0;
  });
  table.addEventListener('keydown', event => {
    const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    let cell = event.target.parentElement;
    do cell = table.rows[cell.parentElement.rowIndex + step[0]]?.cells[cell.cellIndex + step[1]];
    while (cell && !cell.querySelector('a'));
    cell?.querySelector('a').focus();
  });
}

function drawList(filter) {
  const wanted = filter.trim().toLowerCase();
  const lap = Number(/^lap (\d+)$/.exec(wanted)?.[1]);
  const fits = run => lap
    ? isExact ? arms[run.arm].lap === lap : arms[run.arm].laps.includes(lap)
    : [run.case, role(run), ...run.faults].some(text => text.toLowerCase().includes(wanted));
  const rank = run => run.stands ? 0 : arms[run.arm].start ? 1 : 2;
  const found = runs.filter(fits).sort((a, b) => rank(a) - rank(b) || a.score - b.score);
  byId('found').textContent = wanted ? `${found.length} of ${plural(runs.length, 'run')}` : plural(runs.length, 'run');
  byId('list').replaceChildren(found.length ? '' : el('p', { class: 'more faint' }, 'No run fits.'));
  paged(found, 10, run => el('a', { class: 'listed', href: address({ run: run.id }) },
    el('code', { class: 'clipped' }, caseName(run)),
    el('span', { title: armName(run) }, roleBadge(run)),
    el('span', { class: 'number' }, Math.round(run.score)),
    el('span', { class: 'faint' }, run.faults.slice(0, 4).join('; '), run.faults.length > 4 && `; and ${run.faults.length - 4} more`)), byId('list'));
}

/** Adds the cases that a lap's edit was run on, when the lap is first opened. */
function fillLap(lap) {
  if (!lap.dataset.gain || lap.querySelector('.chips')) return;
  const effects = [...cases.keys()].map(id => effect(id, Number(lap.dataset.lap))).filter(Boolean)
    .sort((a, b) => !a.change - !b.change || a.shared - b.shared || Math.abs(b.change) - Math.abs(a.change));
  const chips = el('div', { class: 'chips' });
  paged(effects, 12, found => el('a', { class: `chip ${trend(found.change)}`, href: address(found.view) }, found.words), chips);
  const legend = effects.length ? 'Each case’s score without the edit, and with it.' : 'No run had this edit.';
  lap.querySelector('.inside').append(el('h4', {}, 'Its runs'), el('div', {}, chips,
    el('small', { class: 'faint' }, legend, effects.some(it => it.shared) && ' A star means that other edits differed between those runs too.')));
}


// The address holds the whole view: `lap`, `sort`, `filter`, `run`, `beside`, and `at` for a section.
// Controls only change the address, and `show` makes the page follow it.

const dialog = byId('run');
const laps = [...document.querySelectorAll('.lap')];
/** What the page shows now. */
let view = {};
let showsAllLaps = false;

/** Plain anchors, which work without a script, stand for a lap or a section. */
function parse(hash) {
  const [, lap, at] = /^#(?:lap-(\d+)|([a-z]+))$/.exec(hash) ?? [];
  return lap ? { lap } : at ? { at } : Object.fromEntries(new URLSearchParams(hash.slice(1)));
}

function go(change, how = 'pushState') {
  const next = address({ ...view, at: null, ...change });
  if (next !== address(view)) history[how](null, '', next);
  show();
}

function show() {
  const was = view;
  view = parse(location.hash);
  if (!byId('list').hasChildNodes() || view.filter !== was.filter) {
    byId('filter').value = view.filter ?? '';
    drawList(view.filter ?? '');
  }
  if (laps.length) showLaps();
  const run = runById.get(view.run);
  if (!run) dialog.close();
  else if (view.run !== was.run || view.beside !== was.beside) showRun(run);
}

/** A dozen laps are in view at first: in lap order the kept ones, and by gain the best. */
function showLaps() {
  const byGain = view.sort === 'gain';
  const gain = lap => Number(lap.dataset.gain ?? -1e9);
  const sorted = byGain ? laps.toSorted((a, b) => gain(b) - gain(a)) : laps;
  const list = byId('lap-list');
  if (sorted.some((lap, place) => list.children[place] !== lap)) list.prepend(...sorted);
  byId('by-lap').setAttribute('aria-pressed', !byGain);
  byId('by-gain').setAttribute('aria-pressed', byGain);
  const isKept = lap => kept.includes(Number(lap.dataset.lap));
  const ranked = byGain ? sorted : laps.toSorted((a, b) => isKept(b) - isKept(a));
  ranked.forEach((lap, place) => {
    lap.open = lap.dataset.lap === view.lap;
    lap.hidden = !showsAllLaps && laps.length > 15 && place >= 12 && !lap.open && !lap.contains(document.activeElement);
    if (lap.open) fillLap(lap);
  });
  const hidden = sorted.filter(lap => lap.hidden);
  const showAll = () => { showsAllLaps = true; showLaps(); focusWithin(hidden[0]); };
  list.querySelector(':scope > .more')?.remove();
  if (hidden.length) list.append(el('button', { class: 'more', click: showAll }, `Show ${plural(hidden.length, 'more lap')}`));
}

function showRun(run) {
  const beside = runById.get(view.beside);
  const focused = dialog.contains(document.activeElement) && document.activeElement.id;
  dialog.replaceChildren(...comparison(run, beside?.case === run.case ? beside : counterpart(run), go));
  dialog.classList.toggle('alone', dialog.querySelectorAll('.side').length < 2);
  if (!dialog.open) dialog.showModal();
  // A narrow screen has room for one side.
  const side = byId(focused)?.closest('.side') ?? dialog.querySelector(`[data-run="${run.id}"]`);
  side.parentElement.scrollLeft = side.previousSibling ? side.offsetLeft : 0;
  (byId(focused) ?? dialog.querySelector('article')).focus({ preventScroll: true });
}

/** Takes the eye and the keyboard to the part of the page that a view is about. */
function reveal({ at, lap, filter }) {
  const target = document.querySelector(`main > section[id="${CSS.escape(at ?? '')}"]`) ?? byId(`lap-${lap}`) ?? (filter && byId('runs'));
  if (!target) return;
  target.scrollIntoView();
  if (!dialog.open) focusWithin(target.querySelector('h2') ?? target);
}

document.addEventListener('click', event => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const change = parse(link.getAttribute('href'));
  if (link.dataset.fault) change.filter = link.dataset.fault;
  go({ run: null, beside: null, ...change });
  if (!change.run) reveal(change);
});
addEventListener('popstate', event => {
  show();
  // Back and Forward bring their own place on the page; an address that was typed does not.
  if (!event.state && view.lap && byId(`lap-${view.lap}`)?.getBoundingClientRect().top > innerHeight) reveal(view);
});

for (const lap of laps) {
  lap.firstElementChild.addEventListener('click', event => {
    event.preventDefault();
    // Another lap may close above this one, which should stay under the pointer.
    const { top } = lap.getBoundingClientRect();
    go({ lap: lap.open ? null : lap.dataset.lap });
    scrollBy(0, lap.getBoundingClientRect().top - top);
  });
  // A search of the page opens a lap without a click.
  lap.addEventListener('toggle', () => lap.open && go({ lap: lap.dataset.lap, at: view.at }));
}
byId('by-lap')?.addEventListener('click', () => go({ sort: null }));
byId('by-gain')?.addEventListener('click', () => go({ sort: 'gain' }));
// One word typed is one step of the history.
byId('filter').addEventListener('input', ({ target }) => go({ filter: target.value }, view.filter && !view.at ? 'replaceState' : 'pushState'));

const closeRun = () => go({ run: null, beside: null });
dialog.addEventListener('click', event => event.target === dialog && closeRun());
dialog.addEventListener('close', () => !dialog.open && runById.has(view.run) && closeRun());
dialog.addEventListener('keydown', event => {
  if (event.key !== 'Tab') return;
  const stops = [...dialog.querySelectorAll('a, button, select, summary')].filter(it => it.checkVisibility());
  const [from, to] = event.shiftKey ? [stops[0], stops.at(-1)] : [stops.at(-1), stops[0]];
  const isPast = !event.shiftKey && from.compareDocumentPosition(event.target) & Node.DOCUMENT_POSITION_FOLLOWING;
  if (event.target !== from && !isPast) return;
  event.preventDefault();
  to.focus();
});
byId('theme').addEventListener('click', () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = isDark ? 'light' : 'dark';
});

for (const section of document.querySelectorAll('main > section[id]:not(:last-child)')) {
  const next = section.nextElementSibling;
  section.querySelector('h2').after(el('a', { class: 'skip', href: `#${next.id}` }, `Skip to ${next.querySelector('h2').textContent}`));
}
// The browser leaves a link half under the edge of the screen.
document.addEventListener('focusin', ({ target }) => target.matches('.skip') && target.scrollIntoView({ block: 'nearest' }));
if (byId('failure-list')) {
  const kinds = [...byId('failure-list').children];
  byId('failure-list').replaceChildren();
  paged(kinds, 10, kind => kind, byId('failure-list'));
}
drawHeatMap();
show();
reveal(view);

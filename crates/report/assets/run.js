// Two runs of a case, side by side.

const CLAIM_WORDS = {
  correct: 'The key expects it.',
  allowed: 'It earns and costs nothing.',
  wrong: 'It is not in the key.',
  accused: 'The key says that it is benign.',
  unseen: 'The key expects it, but no tool showed it to the agent.',
  fabricated: 'It is in neither the evidence, the prompt nor a tool result.',
};

function showCall(button, place) {
  const call = button.closest('.side').querySelector(`[data-call="${place}"]`);
  call.open = true;
  focusWithin(call);
  (call.querySelector('.output mark') ?? call).scrollIntoView({ block: 'center' });
}

function claimRow(claim) {
  const source = claim.sources.length > 0 && el('div', { class: 'source', hidden: '' }, claim.sources.flatMap(({ place, text, note }) => [
    el('p', {}, el('b', {}, place), ' ', el('span', { class: 'faint' }, note)),
    text && el('pre', {}, marked(text, [claim.value]))]));
  const reveal = ({ target }) => target.setAttribute('aria-expanded', !source.toggleAttribute('hidden'));
  const hasCall = claim.call != null;
  return el('div', { class: 'claim' },
    el('div', {}, el('span', { class: `badge ${claim.outcome}` }, claim.outcome), ' ', el('span', { class: 'faint' }, claim.type), ' ', el('code', {}, claim.value)),
    el('div', { class: 'faint' }, CLAIM_WORDS[claim.outcome], claim.prompt && ' It is in the prompt.',
      hasCall && el('button', { click: ({ target }) => showCall(target, claim.call) }, `call ${claim.call + 1}`),
      source && el('button', { click: reveal, 'aria-expanded': 'false' }, 'evidence')),
    source);
}

function failureRow(failure) {
  const side = name => failure[name] && !failure.name.includes(`${name} ${failure[name]}`)
    && el('div', {}, el('span', { class: 'faint' }, `${name} `), el('code', {}, failure[name]));
  return el('div', { class: 'failure' },
    el('span', { class: 'number' }, `−${failure.lost.toFixed(1)}`),
    el('div', {}, failure.name, ['gave', 'expected', 'feedback'].map(side)));
}

/** The calls in their order, with a heading wherever the skill changes. */
function callRows(calls, claims) {
  return calls.flatMap((call, index) => {
    const values = claims.filter(claim => claim.call === call.place).map(claim => claim.value);
    const state = call.error ? 'error' : !call.answered && 'unanswered';
    const opensSkill = index === 0 || calls[index - 1].skill !== call.skill;
    return [
      opensSkill && el('div', { class: 'skill' }, call.skill ?? 'no skill'),
      el('details', { class: 'call', 'data-call': call.place },
        el('summary', {},
          el('span', { class: 'faint number' }, call.place + 1),
          el('b', {}, call.tool),
          el('code', { class: 'clipped' }, call.input),
          state && el('span', { class: `badge ${state}` }, state)),
        el('pre', {}, call.input),
        el('pre', { class: 'output' }, marked(call.output, values))),
    ];
  });
}

function traceView(detail) {
  const { trace } = detail;
  if (trace && !trace.stream) return [el('p', { class: 'faint' }, 'The agent printed a plain report, which says nothing of its tools.')];
  if (trace?.total === 0) return [el('p', { class: 'faint' }, 'None.')];
  const calls = trace?.calls ?? [];
  const state = !trace ? 'The trace is not in this page.' : `${calls.length} of ${trace.total} calls, with long output cut.`;
  return [
    calls.length > 0 && el('div', { class: 'card rows' }, callRows(calls, detail.claims)),
    el('p', { class: 'faint' }, `${state} For all of it: `, el('code', {}, `siftloop trace --json .siftloop/blobs/${detail.blob}`)),
  ];
}

function rowsCard(items, first, draw) {
  const card = el('div', { class: 'card rows' });
  paged(items, first, draw, card);
  return card;
}

/** The edits that a run had, each leading to its lap. Those that the other run lacked come first. */
function editChips(run, other) {
  const isShared = lap => Boolean(other) && arms[other.arm].laps.includes(lap);
  const chip = lap => {
    const isKept = kept.includes(lap);
    return el('a', { class: `chip ${isKept ? 'kept' : 'reverted'}`, href: `#lap-${lap}` }, `lap ${lap}, ${isKept ? 'kept' : 'reverted'}`);
  };
  const laps = arms[run.arm].laps.toSorted((a, b) => (b == view.lap) - (a == view.lap) || isShared(a) - isShared(b) || kept.includes(a) - kept.includes(b) || b - a);
  const chips = el('div', { class: 'chips' });
  paged(laps, 5, chip, chips);
  return chips;
}

/** One run as a list of blocks. Both sides have the same number, so that like stands beside like. */
function runBlocks(run, other, detail, picker, titles) {
  const head = [picker, el('p', { class: 'result' }, roleBadge(run), ' ', el('b', {}, `Score ${run.score}`), ` with ${arms[run.arm].start ? 'the ' : ''}${armName(run)}`), editChips(run, other)];
  if (!detail) return [[...head, el('p', { class: 'caution' }, 'The store no longer holds this run; the ledger has only its score.')]];
  const claims = detail.claims.toSorted((a, b) => (b.outcome === 'fabricated') - (a.outcome === 'fabricated'));
  const parts = Object.entries(detail.parts).map(([name, value]) => `${name} ${Math.round(value * 100)}`);
  const [dollars, tokens, ms] = run.cost;
  const facts = [...parts, `$${dollars.toFixed(dollars > 0 && dollars < 0.1 ? 4 : 2)}`, `${tokens} tokens`, `${(ms / 1000).toFixed(1)} s`, `run ${run.id}`];
  const note = text => el('p', { class: 'faint' }, text);
  const unlisted = detail.failed - detail.failures.length;
  return [
    [...head, note(facts.join(' · ')),
      detail.reason && el('p', { class: 'caution' }, `Incomplete: ${detail.reason}`),
      run.note && el('p', { class: 'caution' }, `The judge, which only advises, says ${run.note.label}: ${run.note.reason}`)],
    [el('h3', {}, 'Where it lost points'), detail.failed ? rowsCard(detail.failures, 6, failureRow) : note('Nowhere.'),
      unlisted > 0 && note(`${plural(unlisted, 'smaller failure')} did not fit in this page.`)],
    titles.claims && [el('h3', {}, 'Indicators that it claimed'), claims.length ? rowsCard(claims, 8, claimRow) : note('None.'),
      claims.length >= 200 && note('Only the first 200 are listed.')],
    [el('h3', {}, 'Answer'), el('pre', { class: 'answer' }, marked(detail.report, claims.map(claim => claim.value))),
      detail.cut > 0 && note(`The last ${detail.cut.toLocaleString('en')} bytes did not fit in this page.`)],
    titles.diff && [el('h3', {}, 'Files that it changed'), detail.diff ? el('pre', {}, detail.diff) : note('None.')],
    [el('h3', {}, 'Tool calls'), ...traceView(detail)],
  ].filter(Boolean);
}

/** The dialog's content. `choose` is called with the part of the address that a list changes. */
function comparison(run, beside, choose) {
  const order = it => arms[it.arm].start ? -1 : arms[it.arm].final ? arms.length : it.arm;
  const all = cases.get(run.case).toSorted((a, b) => order(a) - order(b));
  // The earlier instructions stand on the left.
  const sides = [['beside', beside], ['run', run]].filter(([, it]) => it).sort(([, a], [, b]) => order(a) - order(b));
  const details = sides.map(([, it]) => JSON.parse(detailLines[it.line] ?? 'null'));
  const titles = { claims: details.some(it => it?.claims.length), diff: details.some(it => it?.diff) };
  const picker = (key, shown) => all.length > 1 && el('select', {
    id: `pick-${key}`, 'aria-label': 'The run on this side',
    change: ({ target }) => choose({ run: run.id, beside: beside?.id, [key]: target.value }),
  }, all.map(it => el('option', { value: it.id, selected: it === shown }, `${role(it)}: ${armName(it)}, score ${Math.round(it.score)}`)));
  const prompt = details.find(Boolean)?.prompt;
  return [
    el('header', {}, el('b', { id: 'run-title' }, caseName(run)), el('span', { class: 'suite' }, plural(all.length, 'run')),
      el('button', { 'aria-label': 'Close', click: () => choose({ run: null, beside: null }) }, '×')),
    el('article', { tabindex: -1, autofocus: '' },
      prompt && el('details', { class: 'prompt' }, el('summary', { class: 'clipped' }, el('b', {}, 'Task '), prompt.slice(0, 300)), el('pre', {}, prompt)),
      el('div', { class: 'sides' }, sides.map(([key, it], place) => el('section', { class: 'side', 'data-run': it.id },
        runBlocks(it, it === run ? beside : run, details[place], picker(key, it), titles).map(block => el('div', {}, block)))))),
  ];
}


'use strict';
// The view of one run. Text from agents and evidence only ever enters the page as text nodes.

/** An element with these attributes and children; what is null or false is left out. */
function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(child => child != null && child !== false));
  return element;
}

/** Draws the first items now, and twice as many at each press of a button. */
function paged(items, first, draw, holder, buttonHolder = holder) {
  let shown = 0;
  const button = el('button', { class: 'more', click: () => grow(shown) });
  function grow(more) {
    button.remove();
    holder.append(...items.slice(shown, shown += more).map(draw));
    button.textContent = `Show more (${items.length - shown} left)`;
    if (shown < items.length) buttonHolder.append(button);
  }
  grow(first);
}

/** The text, with each of the values marked, whatever its case and its slashes. */
function marked(text, values) {
  const escape = part => part.replace(/[.*+?^${}()|[\]]/g, '\\$&');
  const patterns = values.filter(Boolean).sort((a, b) => b.length - a.length)
    .map(value => value.split(/[\\/]+/).map(escape).join('[\\\\/]+'));
  if (!patterns.length) return [text];
  return text.split(new RegExp(`(${patterns.join('|')})`, 'i'))
    .map((part, place) => place % 2 ? el('mark', {}, part) : part);
}

const CLAIM_WORDS = {
  correct: 'The key expects it.',
  allowed: 'It earns and costs nothing.',
  wrong: 'It is not in the key.',
  accused: 'The key says that it is benign.',
  unseen: 'The key expects it, but no tool showed it to the agent.',
  fabricated: 'It is in neither the evidence, the prompt nor a tool result.',
};

function showCall(place) {
  const call = document.getElementById(`call-${place}`);
  call.open = true;
  (call.querySelector('.output mark') ?? call).scrollIntoView({ block: 'center' });
}

function claimRow(claim) {
  const source = claim.sources.length > 0 && el('div', { class: 'source', hidden: '' }, claim.sources.flatMap(({ place, text, note }) => [
    el('p', {}, el('b', {}, place), ' ', el('span', { class: 'faint' }, note)),
    text && el('pre', {}, marked(text, [claim.value]))]));
  const hasCall = claim.call != null;
  return el('div', { class: 'claim' },
    el('span', {}, el('span', { class: `badge ${claim.outcome}`, title: CLAIM_WORDS[claim.outcome] }, claim.outcome)),
    el('span', { class: 'faint' }, claim.type),
    el('code', {}, claim.value),
    el('span', { class: 'faint' },
      hasCall && el('button', { click: () => showCall(claim.call) }, `call ${claim.call + 1}`),
      source && el('button', { click: () => source.toggleAttribute('hidden') }, 'evidence'),
      !hasCall && !source && (claim.prompt ? 'in the prompt' : claim.outcome === 'fabricated' && 'no source')),
    source);
}

function failureRow(failure) {
  const side = name => failure[name] && el('div', {}, el('span', { class: 'faint' }, `${name} `), el('code', {}, failure[name]));
  return el('div', { class: 'failure' },
    el('span', { class: 'number' }, `−${failure.lost.toFixed(1)}`),
    el('span', {}, failure.name),
    el('div', {}, side('expected'), side('reported')));
}

/** The calls in their order, with a heading wherever the skill changes. */
function callRows(calls, claims) {
  return calls.flatMap((call, index) => {
    const values = claims.filter(claim => claim.call === call.place).map(claim => claim.value);
    const state = call.error ? 'error' : !call.answered && 'unanswered';
    const opensSkill = index === 0 || calls[index - 1].skill !== call.skill;
    return [
      opensSkill && el('div', { class: 'skill' }, call.skill ?? 'no skill'),
      el('details', { class: 'call', id: `call-${call.place}` },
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
  const calls = trace?.calls ?? [];
  const state = !trace ? 'The trace is not in this page.' : `${calls.length} of ${trace.total} calls, with long output cut.`;
  return [
    calls.length > 0 && el('div', { class: 'card rows' }, callRows(calls, detail.claims)),
    el('p', { class: 'faint' }, `${state} For all of it: `, el('code', {}, `siftloop trace --json .siftloop/blobs/${detail.blob}`)),
  ];
}

function section(title, items, first, draw) {
  if (!items.length) return [];
  const card = el('div', { class: 'card rows' });
  paged(items, first, draw, card);
  return [el('h3', {}, title), card];
}

function runView(run, detail) {
  if (!detail) return [el('p', { class: 'caution' }, 'The store no longer holds this run; the ledger has only its score.')];
  // A fabrication voids the whole run, so it comes first.
  const failures = detail.failures.sort((a, b) => b.name.startsWith('fabrication') - a.name.startsWith('fabrication') || b.lost - a.lost);
  const claims = detail.claims.sort((a, b) => (b.outcome === 'fabricated') - (a.outcome === 'fabricated'));
  const parts = Object.entries(detail.parts).map(([name, value]) => `${name} ${Math.round(value * 100)}`);
  const [dollars, tokens, ms] = run.cost;
  const facts = [...parts, `$${dollars.toFixed(2)}`, `${tokens} tokens`, `${(ms / 1000).toFixed(1)} s`, `run ${run.id}`];
  return [
    el('p', { class: 'faint' }, facts.join(' · ')),
    detail.reason && el('p', { class: 'caution' }, `Incomplete: ${detail.reason}`),
    run.note && el('p', { class: 'caution' }, `The judge, which only advises, says ${run.note.label}: ${run.note.reason}`),
    ...section('Where it lost score', failures, 6, failureRow),
    ...section('Indicators that it claimed', claims, 12, claimRow),
    el('h3', {}, 'Tool calls'), ...traceView(detail),
    el('h3', {}, 'Report'), el('pre', { class: 'answer' }, marked(detail.report, detail.claims.map(claim => claim.value))),
    el('h3', {}, 'Prompt'), el('pre', {}, detail.prompt),
  ];
}

'use strict';
// What every view is built from. Text from agents and evidence only ever enters the page as text nodes.

const byId = id => document.getElementById(id);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? '' : 's'}`;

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

/** Draws the first items now, and twice as many at each press of a button that says how many are left. */
function paged(items, first, draw, holder, buttonHolder = holder) {
  let shown = 0;
  const button = el('button', { class: 'more', click: () => focusWithin(grow(shown)[0]) });
  function grow(more) {
    const drawn = items.slice(shown, shown += more).map(draw);
    button.remove();
    holder.append(...drawn);
    button.textContent = `Show more (${items.length - shown} left)`;
    if (shown < items.length) buttonHolder.append(button);
    return drawn;
  }
  grow(first);
}

/** Moves the keyboard's place to an element, or to the first control in it. */
function focusWithin(element) {
  const control = element.matches('a') ? element : element.querySelector('a, summary, button');
  if (!control) element.tabIndex = -1;
  (control ?? element).focus({ preventScroll: true });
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

/** The address of a view, such as `#lap=3&run=1f0c`. What is empty is left out. */
const address = view => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;


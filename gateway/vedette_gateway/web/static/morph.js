// Makes what is on the screen match a fresh copy, and changes only what differs. So the reader keeps their place.
"use strict";

/** Forms that hold something unsent. @type {WeakSet<Element>} */
const edited = new WeakSet();

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.tagName} ${node.getAttribute("id") ?? node.getAttribute("data-key")}` : node.nodeName;
}

/** @param {Node} shown @param {Node} fresh */
function morph(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
  } else if (!shown.hasAttribute("data-keep") && !edited.has(shown)) {
    morphAttributes(shown, fresh);
    morphChildren(shown, fresh);
  }
}

/** @param {Element} shown @param {Element} fresh */
function morphAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue; // what is unfolded is the reader's choice
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

/** Children are paired by their id or `data-key`, and else in order. @param {Element} shown @param {Element} fresh */
function morphChildren(shown, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of shown.childNodes) spare.set(identity(child), [...(spare.get(identity(child)) ?? []), child]);
  const pairs = [...fresh.childNodes].map((child) => ({ child, old: spare.get(identity(child))?.shift() }));
  for (const child of [...spare.values()].flat()) child.remove();
  for (const [place, { child, old }] of pairs.entries()) {
    if (old) morph(old, child);
    const there = shown.childNodes[place] ?? null;
    if (!old || old instanceof Text) {
      if (there !== old) shown.insertBefore(old ?? child, there);
    } else {
      // An element that is moved loses the keyboard, so those in its way are moved instead.
      while (shown.childNodes[place] !== old) shown.append(shown.childNodes[place]);
    }
  }
}

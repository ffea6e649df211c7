// Sends the buttons and the forms to the API.
"use strict";

const DOUBLE_TAP_MS = 600;
const FAILURE_SHOWN_MS = 15000;
let busyUntil = 0;
let failureTimer = 0;

/** @param {string} text */
function showFailure(text) {
  say("failure", text);
  clearTimeout(failureTimer);
  failureTimer = setTimeout(() => say("failure", ""), FAILURE_SHOWN_MS);
}

/** One at a time, and the second half of a double tap does nothing. @param {HTMLElement | null} button @param {() => Promise<unknown>} work */
async function act(button, work) {
  if (Date.now() < busyUntil || (button?.dataset.confirm && !confirm(button.dataset.confirm))) return;
  busyUntil = Infinity;
  const began = Date.now();
  try {
    await work();
    showFailure("");
  } catch (error) {
    showFailure(`That did not work: ${/** @type {Error} */ (error).message}`);
  }
  busyUntil = began + DOUBLE_TAP_MS;
}

/** @param {string} path @param {object} content */
function post(path, content) {
  return askApi(path, { method: "POST", body: JSON.stringify(content), withinMs: 25000 });
}

/** @param {ParentNode} parent @param {string} selector */
function fieldsOf(parent, selector) {
  return /** @type {HTMLInputElement[]} */ ([...parent.querySelectorAll(selector)]);
}

/** Empty fields are left out. Tick boxes make a list unless they are flags, and two times make a span of hours. @param {HTMLFormElement} form */
function formContent(form) {
  /** @type {Record<string, string | number | boolean | string[]>} */
  const content = {};
  for (const field of fieldsOf(form, "[name]")) {
    const value = "exact" in field.dataset ? field.value : field.value.trim();
    if (!value || (field.type === "checkbox" && !field.checked)) continue;
    const { name } = field;
    const before = content[name];
    if ("flag" in field.dataset) content[name] = true;
    else if (field.type === "checkbox" || "list" in field.dataset) content[name] = [...(Array.isArray(before) ? before : []), value];
    else if (field.type === "number" || "number" in field.dataset) content[name] = Number(value);
    else if (field.type === "time") content[name] = before ? `${before}-${value}` : value;
    else if (field.type === "datetime-local") content[name] = `${value.slice(0, 16)}:00`;
    else content[name] = value;
  }
  return content;
}

/** Only what was changed here, since the rest may have been changed elsewhere meanwhile. @param {HTMLFormElement} form */
function contentByNode(form) {
  /** @type {Record<string, Record<string, string | null>>} */
  const nodes = Object.create(null);
  for (const field of fieldsOf(form, "[data-node]")) {
    const { node = "" } = field.dataset;
    if (field.value !== field.defaultValue) nodes[node] = { ...nodes[node], [field.name]: field.value.trim() || null };
  }
  return nodes;
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function submit(form, button) {
  const [password, again] = fieldsOf(form, "[type=password]");
  if (again && again.value !== password.value) throw new Error("The two passwords differ");
  const { api = "", old } = form.dataset;
  if ("session" in form.dataset) {
    const body = new URLSearchParams(password ? { password: password.value } : {});
    await accepted(await send(form.action, { method: "POST", body }));
  } else if ("byNode" in form.dataset) {
    await post(api, contentByNode(form));
  } else if (old) {
    await post(api, { old: JSON.parse(old), new: button && "remove" in button.dataset ? null : formContent(form) });
  } else {
    await post(api, formContent(form));
  }
  if (!("stay" in form.dataset)) return location.reload();
  for (const field of fieldsOf(form, "input")) {
    if ("remember" in field.dataset) localStorage.setItem(field.name, field.value);
    else if (field.type === "checkbox") field.checked = false;
    else field.value = "";
  }
  edited.delete(form);
  await refresh();
}

/** @param {HTMLElement} button @param {string} path */
async function press(button, path) {
  const [name] = "signed" in button.dataset ? fieldsOf(document, "[name=by]") : [];
  await post(path, { ...JSON.parse(button.dataset.body ?? "{}"), by: name?.value.trim() });
  await refresh();
}

/** @param {HTMLFormElement} form @param {boolean} isNew */
async function suggest(form, isNew) {
  const { above, below, minutes, ...place } = formContent(form);
  const asked = Object.entries(isNew ? place : { ...place, above, below, minutes }).filter(([, value]) => value !== undefined);
  const query = new URLSearchParams(asked.map(([name, value]) => [name, String(value)]));
  const answer = await (await askApi(`suggestion?${query}`, { withinMs: 60000 })).json();
  for (const field of fieldsOf(form, "[name=above], [name=below], [name=minutes]")) field.value = answer.limit[field.name] ?? "";
  for (const output of form.querySelectorAll("output")) output.textContent = answer.text;
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement && (form.dataset.api || "session" in form.dataset))) return;
  event.preventDefault();
  act(event.submitter, () => submit(form, event.submitter));
});

document.addEventListener("input", ({ target }) => {
  const form = target instanceof Element && target.closest("form");
  if (form) edited.add(form);
  showFailure("");
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  const form = target.closest("form");
  const { post: path, suggest: suggestion } = target.dataset;
  if (target.id === "unit") {
    const other = document.documentElement.dataset.unit === "F" ? "C" : "F";
    document.cookie = `unit=${other}; path=/; max-age=31536000; samesite=lax`;
    location.reload();
  } else if (target.id === "print") {
    print();
  } else if (target.id === "failure") {
    showFailure("");
  } else if (path) {
    act(target, () => press(target, path));
  } else if (form && "tickAll" in target.dataset) {
    edited.add(form);
    for (const box of fieldsOf(form, "[type=checkbox]")) box.checked = true;
  } else if (form && suggestion) {
    edited.add(form);
    act(target, () => suggest(form, suggestion === "new")).then(() => {
      busyUntil = 0;
    });
  }
});

for (const field of fieldsOf(document, "[data-remember]")) field.value = localStorage.getItem(field.name) ?? "";

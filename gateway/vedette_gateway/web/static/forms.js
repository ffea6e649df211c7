// Sends the buttons and the forms to the API.
"use strict";

const DOUBLE_TAP_MS = 600;
let busyUntil = 0;

// One at a time, and the second half of a double tap does nothing.
async function act(button, work) {
  if (Date.now() < busyUntil || (button?.dataset.confirm && !confirm(button.dataset.confirm))) return;
  busyUntil = Infinity;
  const began = Date.now();
  try {
    await work();
    say("failure", "");
  } catch (error) {
    say("failure", `That did not work: ${error.message}`);
  }
  busyUntil = began + DOUBLE_TAP_MS;
}

const post = (path, content = {}) => askApi(path, { method: "POST", body: JSON.stringify(content), withinMs: 25000 });

// Empty fields are left out. Tick boxes make a list unless they are flags, and two times make a span of hours.
function formContent(form) {
  const content = {};
  for (const field of form.querySelectorAll("[name]")) {
    const value = "exact" in field.dataset ? field.value : field.value.trim();
    if (!value || (field.type === "checkbox" && !field.checked)) continue;
    const { name } = field;
    if ("flag" in field.dataset) content[name] = true;
    else if (field.type === "checkbox" || "list" in field.dataset) content[name] = [...(content[name] ?? []), value];
    else if (field.type === "number" || "number" in field.dataset) content[name] = Number(value);
    else if (field.type === "time") content[name] = name in content ? `${content[name]}-${value}` : value;
    else if (field.type === "datetime-local") content[name] = `${value.slice(0, 16)}:00`;
    else content[name] = value;
  }
  return content;
}

// Only what was changed here, since the rest may have been changed elsewhere meanwhile.
function contentByNode(form) {
  const nodes = Object.create(null);
  for (const field of form.querySelectorAll("[data-node]")) {
    if (field.value !== field.defaultValue) (nodes[field.dataset.node] ??= {})[field.name] = field.value.trim() || null;
  }
  return nodes;
}

async function submit(form, button) {
  const again = form.querySelector("[data-again]");
  if (again && again.value !== form.elements.password.value) throw new Error("The two passwords differ");
  if ("session" in form.dataset) {
    await ask(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
  } else if ("byNode" in form.dataset) {
    await post(form.dataset.api, contentByNode(form));
  } else if (form.dataset.old) {
    const isRemoved = button && "remove" in button.dataset;
    await post(form.dataset.api, { old: JSON.parse(form.dataset.old), new: isRemoved ? null : formContent(form) });
  } else {
    await post(form.dataset.api, formContent(form));
  }
  if (!("stay" in form.dataset)) return location.reload();
  for (const field of form.querySelectorAll("input")) {
    if ("remember" in field.dataset) localStorage.setItem(field.name, field.value);
    else if (field.type === "checkbox") field.checked = false;
    else field.value = "";
  }
  await refreshText();
}

async function suggest(form, isNew) {
  const { above, below, minutes, ...place } = formContent(form);
  const asked = Object.entries(isNew ? place : { ...place, above, below, minutes }).filter(([, value]) => value !== undefined);
  const answer = await (await askApi(`suggestion?${new URLSearchParams(asked)}`, { withinMs: 60000 })).json();
  for (const name of ["above", "below", "minutes"]) form.elements[name].value = answer.limit[name] ?? "";
  form.querySelector("output").textContent = answer.text;
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.dataset.api && !("session" in form.dataset)) return;
  event.preventDefault();
  act(event.submitter, () => submit(form, event.submitter));
});

document.addEventListener("click", ({ target }) => {
  if (target.id === "unit") {
    const other = document.documentElement.dataset.unit === "F" ? "C" : "F";
    document.cookie = `unit=${other}; path=/; max-age=31536000; samesite=lax`;
    location.reload();
  } else if (target.id === "print") {
    print();
  } else if ("tickAll" in target.dataset) {
    for (const box of target.form.querySelectorAll("[type=checkbox]")) box.checked = true;
  } else if (target.dataset.post) {
    act(target, () => post(target.dataset.post, JSON.parse(target.dataset.body ?? "{}")).then(refreshText));
  } else if (target.dataset.suggest) {
    act(target, () => suggest(target.form, target.dataset.suggest === "new")).then(() => (busyUntil = 0));
  }
});

for (const field of document.querySelectorAll("[data-remember]")) field.value = localStorage.getItem(field.name) ?? "";

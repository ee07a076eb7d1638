// Every page works without this. It only saves reloads, and keeps the keyboard's place.
"use strict";

let pending;
let timer;

/** Fetch a page, and put the parts with these ids in place of ours. */
async function load(address, options, ids) {
  const notice = document.getElementById("notice");
  try {
    const response = await fetch(address, options);
    const text = await response.text();
    const page = new DOMParser().parseFromString(text, "text/html");
    notice.textContent = response.ok ? "" : (page.getElementById("problem")?.textContent ?? text);
    if (!response.ok) return false;
    const focused = document.activeElement;
    for (const id of ids) document.getElementById(id).replaceWith(page.getElementById(id));
    if (!focused.isConnected) (document.getElementById(focused.id) ?? document.getElementById("main")).focus({ preventScroll: true });
    return true;
  } catch (error) {
    if (error.name !== "AbortError") notice.textContent = "toolsift does not answer. Start it again, and open the new address.";
    return false;
  }
}

async function show(form) {
  clearTimeout(timer);
  pending?.abort();
  pending = new AbortController();
  const address = `${form.action}?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`;
  if (await load(address, { signal: pending.signal }, ["top", "results"])) history.replaceState(null, "", address);
}

document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches(".live")) return;
  clearTimeout(timer);
  timer = setTimeout(show, 120, target.form);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.method === "get") show(form);
  else load(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) }, ["top", "main"]);
});

// The second half of a double click would land on whatever has moved under the pointer, such as the next approval.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  event.preventDefault();
  const query = document.getElementById("query");
  if (query) query.select();
  else location.assign(`${document.querySelector("nav a[href*=tools]").href}#query`);
});

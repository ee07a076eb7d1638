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
    const top = focused.getBoundingClientRect().top;
    for (const id of ids) document.getElementById(id)?.replaceWith(page.getElementById(id) ?? "");
    if (!focused.isConnected) {
      const successor = document.getElementById(focused.id);
      (successor ?? document.getElementById("main")).focus({ preventScroll: true });
      if (successor) scrollBy(0, successor.getBoundingClientRect().top - top); // It stays under the pointer.
    }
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
  const parts = (form.dataset.parts ?? "results").split(" ");
  const address = `${new URL(form.action).pathname}?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`;
  if (await load(address, { signal: pending.signal }, ["top", ...parts])) history.replaceState(null, "", address);
}

async function change(form, button) {
  if (button?.dataset.busy) Object.assign(button, { textContent: button.dataset.busy, disabled: true });
  if (await load(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) }, ["top", "main"])) return;
  // It may have been refused because the page is out of date.
  const notice = document.getElementById("notice");
  const why = notice.textContent;
  await load(location.href, {}, ["top", "main"]);
  notice.textContent = why;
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
  else change(form, event.submitter);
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

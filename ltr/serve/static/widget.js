// <script src="https://SERVER/widget.js"></script> puts a search box where the tag stands.
// It lives in a shadow root, so neither its styles nor the page's reach the other.
(async () => {
  "use strict";
  const tag = document.currentScript;
  const search = await import(new URL("static/search.js", tag.src)).catch(() => null);
  if (!search) {
    return console.error(`ltr: the search is refused here; add "${location.origin}" to origins in site.toml`);
  }
  const { enhance, focusOn, server } = search;
  const lang = tag.dataset.lang ?? document.documentElement.lang.slice(0, 2).toLowerCase();

  // The server writes and escapes all of the HTML, with the templates of its own page.
  async function load(path, parameters, signal) {
    const address = new URL(`widget/${path}?${new URLSearchParams(parameters)}`, server);
    address.searchParams.set("lang", lang);
    const response = await fetch(address, { signal, cache: "no-store" });
    if (!response.ok && response.status !== 422) throw new Error(`ltr: status ${response.status}`);
    const template = document.createElement("template");
    template.innerHTML = await response.text();
    for (const link of template.content.querySelectorAll("[data-server]")) {
      link.href = new URL(link.getAttribute("href"), server);
    }
    return template.content;
  }

  const host = document.createElement("ltr-search");
  const root = host.attachShadow({ mode: "open" });
  root.append(await load("box", {}));
  if (document.readyState === "loading") {
    await new Promise((done) => document.addEventListener("DOMContentLoaded", done));
  }
  if (tag.dataset.target) document.querySelector(tag.dataset.target).append(host);
  else if (document.head.contains(tag)) document.body.prepend(host);
  else tag.after(host);

  const form = root.querySelector("form");
  const output = root.querySelector(".output");
  // A page may hold several boxes, and each remembers its own search.
  const place = [...document.scripts].filter((script) => script.src === tag.src).indexOf(tag);
  const storageKey = `ltr ${location.pathname} ${place} ${tag.dataset.target ?? ""}`;
  let request;

  async function show(parameters, keepWhatWasRead = false) {
    request?.abort();
    const { signal } = (request = new AbortController());
    const results = await load("results", parameters, signal).catch(() => null);
    if (signal.aborted) return;
    const read = keepWhatWasRead ? [...output.querySelectorAll(".card")] : [];
    results?.querySelectorAll(".card").forEach((card, at) => read[at] && card.replaceWith(read[at]));
    output.replaceChildren(results ?? root.querySelector("template").content.cloneNode(true));
    if (keepWhatWasRead) focusOn(output.querySelectorAll("a.result")[read.length]);
    form.querySelector("[role=status]").textContent = output.querySelector(".verdict")?.textContent ?? "";
    sessionStorage.setItem(storageKey, output.firstElementChild?.dataset.search ?? "");
  }

  // A question that has no page of its own opens in place.
  async function toggle(link) {
    const card = link.closest(".card");
    if (!card.querySelector(".whole")) {
      const whole = await load("question", new URL(link.href).search).catch(() => null);
      if (!whole) return location.assign(link.href);
      if (!card.querySelector(".whole")) card.querySelector(".facts").before(whole);
    }
    link.setAttribute("aria-expanded", card.classList.toggle("open"));
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    // With the last impression's id, the server does not count a repeated search again.
    const last = new URLSearchParams(output.firstElementChild?.dataset.search);
    const category = tag.dataset.category ?? "";
    show({ q: form.elements.q.value, category, impression_id: last.get("impression_id") ?? "" });
  });

  output.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-server]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link.matches(".result")) toggle(link);
    else show(new URL(link.href).search, link.matches(".more a"));
  });

  enhance(root);
  // The page's own shortcuts cannot see that a visitor is typing in a box.
  root.addEventListener("keydown", (event) => event.target.matches("input") && event.stopPropagation());

  // After Back or a reload, the visitor finds the same list again.
  const visit = performance.getEntriesByType("navigation")[0]?.type;
  const last = ["back_forward", "reload"].includes(visit) && sessionStorage.getItem(storageKey);
  if (last) {
    form.elements.q.value = new URLSearchParams(last).get("q");
    show(last);
  } else sessionStorage.removeItem(storageKey);
})();

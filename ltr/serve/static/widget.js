// <script src="https://SERVER/widget.js"></script> puts a search box where the tag stands. With
// data-title, it lists the questions that are like the one being written in the page's own form.
// It lives in a shadow root, so neither its styles nor the page's reach the other.
(async () => {
  "use strict";
  const tag = document.currentScript;
  const name = tag.dataset.title || tag.dataset.body ? "similar" : "box";
  const module = await import(new URL(`static/widget/${name}.js`, tag.src)).catch(() => null);
  if (!module) {
    return console.error(`ltr: the search is refused here; add "${location.origin}" to origins in site.toml`);
  }
  if (document.readyState === "loading") {
    await new Promise((done) => document.addEventListener("DOMContentLoaded", done));
  }
  await module.start(tag);
})();

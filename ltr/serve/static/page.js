// The page works without this script. It adds suggestions and shortcuts, and tidies up after Back.
import { enhance, focusOn } from "./search.js";
import { isComposing } from "./suggest.js";

const box = document.querySelector("[role=search] [name=q]");
if (box) enhance(document, () => Object.fromEntries(new FormData(box.form)));

// With the search's id in the address, even a reload that skips the cache is the same search.
const address = new URL(location);
const { impression } = document.querySelector("main").dataset;
if (impression) address.searchParams.set("impression_id", impression);
address.searchParams.delete("remember");
if (impression || location.search.includes("remember=")) history.replaceState(history.state, "", address);

// The history's entry remembers the result that was opened, so that Back returns the focus to it.
const results = [...document.querySelectorAll("a.result, .related a")];
addEventListener("click", (event) => {
  const link = event.target.closest("a, button");
  if (link) history.replaceState({ opened: results.indexOf(link) }, "");
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || !box || event.target.matches("input, select")) return;
  if (event.ctrlKey || event.metaKey || event.altKey || isComposing(event)) return;
  event.preventDefault();
  box.focus();
  box.select();
});

document.querySelector("a.skip").addEventListener("click", (event) => {
  const first = document.querySelector("a.result");
  if (first) event.preventDefault();
  focusOn(first);
});

addEventListener("pageshow", (event) => {
  // A browser brings back what was last typed or chosen, which belongs to the next page's list.
  box?.form.reset();
  const cameBack = event.persisted || performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  const chosenLanguage = document.cookie.match(/\bltr_language=(\w+)/)?.[1];
  const languageSwitch = document.querySelector("a.language");
  // A language in the address comes before the one that was last switched to.
  if (cameBack && !address.searchParams.has("lang") && chosenLanguage && chosenLanguage === languageSwitch?.lang) {
    location.replace(languageSwitch.href);
  } else if (cameBack) {
    results[history.state?.opened]?.focus({ focusVisible: true });
  } else if (/^#r\d+$/.test(location.hash)) {
    focusOn(document.querySelector(`${location.hash} a.result`)); // The first of "more results".
  }
});

// Going back returns to the same place in the list; following the link would start at its top.
document.querySelector("a.back")?.addEventListener("click", (event) => {
  const cameFromResults = document.referrer.split("?")[0] === event.currentTarget.href.split("?")[0];
  if (cameFromResults && history.length > 1) {
    event.preventDefault();
    history.back();
  }
});

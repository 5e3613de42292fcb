// Shortcuts only: searching and clicking need no script.
"use strict";

addEventListener("keydown", (event) => {
  // While an input method is composing, the arrows choose among its candidates.
  if (event.isComposing || event.keyCode === 229) return;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const box = document.querySelector("[role=search] [name=q]");
  const stops = [box, ...document.querySelectorAll("a.result")];
  const typing = event.target.matches("input, select");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  let next;
  if (event.key === "/" && !typing) next = box;
  else if (step && stops.includes(event.target)) next = stops[stops.indexOf(event.target) + step];
  else if (step === 1 && event.target === document.body && scrollY === 0) next = stops[1];
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.closest(".card")?.scrollIntoView({ block: "nearest" });
  if (next === box) box.select();
});

// Going back keeps the list that the visitor saw; following the link would search again.
document.querySelector("a.back")?.addEventListener("click", (event) => {
  const cameFromResults = document.referrer.split("?")[0] === event.currentTarget.href.split("?")[0];
  if (cameFromResults && history.length > 1) {
    event.preventDefault();
    history.back();
  }
});

// What the page and the widget share: suggestions, the arrow keys, and logging of clicks.
import { isComposing, suggest } from "./suggest.js";

export const server = new URL("..", import.meta.url);

export function focusOn(element) {
  element?.focus({ focusVisible: true });
  element?.closest(".card:not(.open)")?.scrollIntoView({ block: "nearest" });
}

// `root` holds the search form and the results. `filters()` gives the filters in force.
export function enhance(root, filters) {
  const box = root.querySelector("[role=search] [name=q]");
  suggest(box, async (q, signal) => {
    const address = new URL(`api/suggest?${new URLSearchParams({ ...filters(), q })}`, server);
    return (await (await fetch(address, { signal })).json()).suggestions ?? [];
  });

  root.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || event.defaultPrevented || isComposing(event)) return;
    if (event.ctrlKey || event.metaKey || event.altKey || event.shiftKey) return;
    const stops = [box, ...root.querySelectorAll("a.result, .more a")];
    const isAtTheTop = event.target.matches("body, main") && scrollY < innerHeight / 2;
    const place = isAtTheTop ? 0 : stops.indexOf(event.target);
    if (place < 0 || !stops[place + step]) return;
    event.preventDefault();
    focusOn(stops[place + step]);
  });

  // A link to the site's own page does not pass through the server, so it reports its click.
  function report(event) {
    const link = event.target.closest("a[data-click]");
    if (!link || event.button > 1) return;
    // Unlike sendBeacon, this names its origin whatever the page's referrer policy is.
    fetch(new URL(link.dataset.click, server), { method: "POST", keepalive: true }).catch(() => {});
  }
  root.addEventListener("click", report);
  root.addEventListener("auxclick", report);
}

// A search box. Its results float over the page, or with data-inline stand in it.
import { enhance, focusOn } from "../search.js";
import { isComposing } from "../suggest.js";
import { Frame, isPlainClick } from "./frame.js";

const PATIENCE_MS = 500; // After this, the last results give way to "Searching…".
const MARGIN = 8, LEAST_WIDTH = 480, LEAST_HEIGHT = 240;

export async function start(tag) {
  const frame = await Frame.create(tag, {}, (host) => (document.head.contains(tag) ? document.body.prepend(host) : tag.after(host)));
  const { host, root, output } = frame;
  const form = root.querySelector("form"), box = form.elements.q;
  const category = tag.dataset.category ?? "";
  const floats = !("inline" in tag.dataset);
  const results = () => [...output.querySelectorAll("a.result")];
  const search = () => new URLSearchParams(output.firstElementChild?.dataset.search);
  let latest = 0;

  // A popover lies above the whole page, so no header can clip it or be stretched by it.
  function setOpen(isOpen) {
    if (!floats) return;
    output.hidden = !(isOpen && output.textContent.trim());
    output.togglePopover?.(!output.hidden);
    position();
  }

  function position() {
    if (!floats || output.hidden) return;
    const { left, top, bottom, width } = form.getBoundingClientRect();
    const { clientWidth } = document.documentElement;
    const wide = Math.min(Math.max(width, LEAST_WIDTH), clientWidth - 2 * MARGIN);
    const isAbove = innerHeight - bottom < Math.min(LEAST_HEIGHT, top);
    Object.assign(output.style, {
      width: `${wide}px`,
      left: `${Math.max(Math.min(left, clientWidth - wide - MARGIN), MARGIN)}px`,
      top: isAbove ? "auto" : `${bottom + MARGIN / 2}px`,
      bottom: isAbove ? `${innerHeight - top + MARGIN / 2}px` : "auto",
      maxHeight: `${Math.min(isAbove ? top : innerHeight - bottom, innerHeight) - 2 * MARGIN}px`,
    });
  }

  function display(content) {
    output.replaceChildren(content);
    frame.announce(output);
    setOpen(true);
  }

  async function show(parameters, keepWhatWasRead = false) {
    const number = ++latest;
    const waiting = setTimeout(() => number === latest && !keepWhatWasRead && display(frame.message("waiting")), PATIENCE_MS);
    const found = await frame.load("results", parameters).catch(() => frame.message("unavailable"));
    clearTimeout(waiting);
    if (number !== latest) return;
    const hadFocus = output.matches(":focus-within");
    const read = keepWhatWasRead ? [...output.querySelectorAll(".card")] : [];
    found.querySelectorAll(".card").forEach((card, at) => read[at] && card.replaceWith(read[at]));
    display(found);
    output.scrollTop = 0;
    if (hadFocus) focusOn(results()[read.length] ?? box);
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    // With the last impression's id, the server does not count a repeated search again.
    show({ q: box.value, category, impression_id: search().get("impression_id") ?? "" });
  });

  output.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-server]:not(.result)");
    if (!link || !isPlainClick(event)) return;
    event.preventDefault();
    const parameters = new URL(link.href).searchParams;
    const isMore = link.matches(".more a");
    box.value = parameters.get("q");
    if (!isMore) box.focus();
    show(parameters, isMore && parameters.get("offset") === search().get("offset"));
  });

  root.addEventListener("keydown", (event) => {
    // The page's own shortcuts cannot see that a visitor is typing in a box.
    if (event.target === box) event.stopPropagation();
    if (event.defaultPrevented || isComposing(event)) return;
    if (event.key === "ArrowDown") setOpen(true);
    if (event.key === "Escape" && floats && !output.hidden) {
      event.preventDefault();
      box.focus();
      setOpen(false);
    }
  });
  enhance(root, () => ({ category }));

  if (floats) {
    output.popover = "manual";
    output.classList.add("floating");
    setOpen(false);
    box.addEventListener("input", () => setOpen(false)); // The suggestions need the room.
    box.addEventListener("click", () => setOpen(box.value === search().get("q")));
    for (const type of ["pointerdown", "focusin"]) {
      addEventListener(type, (event) => event.composedPath().includes(host) || setOpen(false), true);
    }
    for (const type of ["scroll", "resize"]) addEventListener(type, position, { capture: true, passive: true });
  }

  // After Back or a reload, the visitor finds the same list at the same place. A page may hold
  // several boxes, and each remembers its own.
  const place = [...document.scripts].filter((script) => script.src === tag.src).indexOf(tag);
  const key = `ltr box ${location.pathname} ${place}`;
  let opened = -1;
  output.addEventListener("click", (event) => (opened = results().indexOf(event.target.closest(".card")?.querySelector("a.result"))));
  addEventListener("pagehide", () => {
    const expanded = results().map((link) => link.getAttribute("aria-expanded") === "true");
    const state = { search: `${search()}`, opened, expanded, isOpen: !output.hidden, scroll: [scrollY, output.scrollTop] };
    sessionStorage.setItem(key, JSON.stringify(state));
  });
  addEventListener("pageshow", (event) => event.persisted && results()[opened]?.focus({ focusVisible: true }));

  const visit = performance.getEntriesByType("navigation")[0]?.type;
  const state = ["back_forward", "reload"].includes(visit) && JSON.parse(sessionStorage.getItem(key));
  if (state?.search) {
    box.value = new URLSearchParams(state.search).get("q");
    await show(state.search);
    await Promise.all(results().map((link, at) => state.expanded[at] && link.matches("[data-server]") && frame.open(link)));
    scrollTo({ top: state.scroll[0], behavior: "instant" });
    setOpen(state.isOpen);
    output.scrollTop = state.scroll[1];
    if (state.isOpen) results()[state.opened]?.focus({ focusVisible: true });
  }
}

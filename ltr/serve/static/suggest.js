// A list of suggestions under a search box, after the ARIA combobox pattern.

const PAUSE_MS = 60;

// While an input method is composing, the arrows, Enter and Escape belong to it. Safari ends the
// composition before it reports the key, and then only the code 229 shows that.
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

// `fetchSuggestions(text, signal)` gives a promise of a list of texts.
export function suggest(box, fetchSuggestions) {
  const list = box.form.querySelector("[role=listbox]");
  const announcement = box.form.querySelector("[role=status]");
  let timer, request;
  let chosen = -1;
  let canReopen = false; // Whether ↓ should ask for suggestions, and not move on to the results.

  function choose(place) {
    chosen = place;
    [...list.children].forEach((option, at) => option.setAttribute("aria-selected", at === place));
    if (place < 0) box.removeAttribute("aria-activedescendant");
    else box.setAttribute("aria-activedescendant", list.children[place].id);
  }

  function show(texts) {
    const options = texts.map((text, at) => {
      const option = document.createElement("li");
      option.setAttribute("role", "option");
      return Object.assign(option, { id: `suggestion-${at}`, textContent: text });
    });
    list.replaceChildren(...options);
    list.hidden = !texts.length;
    box.setAttribute("aria-expanded", !list.hidden);
    announcement.textContent = list.hidden ? "" : list.dataset.count.replace("{}", texts.length);
    choose(-1);
  }

  function cancel() {
    clearTimeout(timer);
    request?.abort();
  }

  function close() {
    cancel();
    show([]);
  }

  function searchFor(text) {
    box.blur(); // This ends any composition, which would otherwise add its text afterwards.
    box.value = text;
    box.focus();
    box.form.requestSubmit();
  }

  async function open(text, place) {
    cancel();
    const { signal } = (request = new AbortController());
    const texts = await fetchSuggestions(text, signal).catch(() => []);
    if (signal.aborted) return;
    canReopen = texts.length > 0;
    show(box.matches(":focus") ? texts : []);
    if (!list.hidden) choose(place);
  }

  box.addEventListener("input", (event) => {
    // Half-way to そだいごみ, an input method shows そだいごｍ.
    const unfinished = /(?<=[ぁ-ヿ])[a-zａ-ｚ]{1,3}$/;
    const text = event.isComposing ? box.value.replace(unfinished, "") : box.value;
    canReopen = text.trim() !== "";
    if (!canReopen) return close();
    cancel();
    choose(-1);
    timer = setTimeout(open, PAUSE_MS, text, -1);
  });

  box.addEventListener("keydown", (event) => {
    if (isComposing(event)) return;
    if (event.key === "ArrowDown" && list.hidden && (canReopen || event.altKey)) {
      event.preventDefault();
      return open(box.value, event.altKey ? -1 : 0);
    }
    if (event.key === "Escape") cancel();
    if (list.hidden) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const places = list.children.length + 1; // One of them is the typed text.
    if (step) choose(((chosen + 1 + step + places) % places) - 1);
    else if (event.key === "Enter" && chosen >= 0) searchFor(list.children[chosen].textContent);
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  });

  list.addEventListener("mousedown", (event) => event.preventDefault()); // The box keeps the focus.
  list.addEventListener("click", (event) => {
    if (event.target.matches("[role=option]")) searchFor(event.target.textContent);
  });
  box.addEventListener("blur", close);
  box.form.addEventListener("reset", () => (canReopen = false));
  box.form.addEventListener("submit", () => {
    canReopen = false;
    close();
  });

  box.setAttribute("role", "combobox");
  box.setAttribute("aria-autocomplete", "list");
  box.setAttribute("aria-controls", list.id);
  show([]);
}

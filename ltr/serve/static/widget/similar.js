// Under the page's own fields for a new question, the questions that it may repeat.
// The draft goes to the server in the body of a request, and is kept nowhere.
import { elementOf, Frame } from "./frame.js";

const PAUSE_MS = 400;
const MOST_CHARACTERS = 10_000;

// A rich text editor has no value.
const textOf = (field) => (field?.value ?? field?.innerText ?? "").slice(0, MOST_CHARACTERS).toWellFormed().trim();

export async function start(tag) {
  const [title, body] = [elementOf(tag, "title"), elementOf(tag, "body")];
  const last = body || title;
  const frame = await Frame.create(tag, { similar: true }, (host) => (last.closest("label") ?? last).after(host));
  const { output } = frame;
  const linksOf = (list) => [...list.querySelectorAll("a.result")].map((link) => link.href).join(" ");
  let timer;
  let latest = 0;

  async function update() {
    const number = ++latest;
    const draft = { title: textOf(title), body: textOf(body), category: [tag.dataset.category ?? ""], depth: 5 };
    const nothing = new DocumentFragment();
    // A failure must not disturb the writing, so it only shows no list.
    const found = draft.title || draft.body ? await frame.load("similar", {}, JSON.stringify(draft)).catch(() => nothing) : nothing;
    const isBeingRead = output.matches(":focus-within");
    if (number !== latest || isBeingRead || linksOf(found) === linksOf(output)) return;
    output.replaceChildren(found);
    frame.announce(output);
  }

  for (const field of [title, body].filter(Boolean)) {
    field.addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(update, PAUSE_MS);
    });
  }
  // A link opens in another tab, so that the draft is not lost.
  output.addEventListener("click", (event) => event.target.closest("a")?.setAttribute("target", "_blank"));
  last.form?.addEventListener("reset", () => setTimeout(update));
  update(); // The browser or the page may have filled in the fields.
}

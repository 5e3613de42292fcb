// What both kinds of widget share: their shadow root, their requests, and answers opened in place.
import { server } from "../search.js";

const TIMEOUT_MS = 8000;

// The element that an attribute such as data-target names, if the tag has that attribute.
export function elementOf(tag, attribute) {
  const selector = tag.dataset[attribute];
  const element = selector && document.querySelector(selector);
  if (selector && !element) throw new Error(`ltr: this page has no element for data-${attribute}="${selector}"`);
  return element;
}

export const isPlainClick = (event) => !(event.ctrlKey || event.metaKey || event.shiftKey);

export class Frame {
  #lang;

  // `place(host)` puts the widget on the page, unless data-target says where it goes.
  static async create(tag, parameters, place) {
    const frame = new Frame(tag);
    frame.root.append(await frame.load("box", parameters));
    frame.output = frame.root.querySelector(".output");
    frame.output.addEventListener("click", (event) => frame.#toggleAnswer(event));
    const target = elementOf(tag, "target");
    if (target) target.append(frame.host);
    else place(frame.host);
    // Nothing can be measured or scrolled until the style sheets are there.
    const loaded = (sheet) => new Promise((done) => (sheet.onload = sheet.onerror = done));
    await Promise.all([...frame.root.querySelectorAll("link")].map(loaded));
    frame.root.querySelector(".widget").hidden = false;
    return frame;
  }

  constructor(tag) {
    this.#lang = tag.dataset.lang ?? document.documentElement.lang.slice(0, 2).toLowerCase();
    this.host = document.createElement("ltr-search");
    this.root = this.host.attachShadow({ mode: "open" });
  }

  // The server writes and escapes all of the HTML, with the templates of its own page.
  async load(path, parameters, body) {
    const address = new URL(`widget/${path}?${new URLSearchParams(parameters)}`, server);
    address.searchParams.set("lang", this.#lang);
    const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body };
    const response = await fetch(address, { ...post, signal: AbortSignal.timeout(TIMEOUT_MS), cache: "no-store" });
    // A search explains the visitor's mistake in a reply of status 422.
    if (!response.ok && !(path === "results" && response.status === 422)) {
      throw new Error(`ltr: status ${response.status}`, { cause: response.status });
    }
    const template = document.createElement("template");
    template.innerHTML = await response.text();
    for (const link of template.content.querySelectorAll("[data-server]")) {
      link.href = new URL(link.getAttribute("href"), server);
    }
    return template.content;
  }

  // One of the messages in widget.html.
  message(name) {
    return this.root.querySelector("template").content.querySelector(`.${name}`).cloneNode(true);
  }

  // Tell a screen reader what `element` says about the search.
  announce(element) {
    const sentences = [...element.querySelectorAll(".verdict")].map((part) => part.textContent);
    this.root.querySelector(".announcement").textContent = sentences.join(" ").replace(/\s+/g, " ").trim();
  }

  // A question that has no page of its own opens in place.
  async open(link) {
    const card = link.closest(".card");
    card.querySelector(".mistake")?.remove();
    if (!card.querySelector(".whole")) {
      const explain = (error) => this.message(error.cause === 404 ? "gone" : "unavailable");
      const loaded = await this.load("question", new URL(link.href).search).catch(explain);
      if (!card.querySelector(".whole, .mistake")) card.querySelector(".facts").before(loaded);
    }
    if (card.querySelector(".mistake")) return this.announce(card);
    card.classList.add("open");
    link.setAttribute("aria-expanded", true);
  }

  #toggleAnswer(event) {
    const link = event.target.closest("a.result[data-server]");
    if (!link || !isPlainClick(event)) return;
    event.preventDefault();
    if (event.detail > 1) return; // The second click of a double click.
    if (link.getAttribute("aria-expanded") === "false") return this.open(link);
    link.closest(".card").classList.remove("open");
    link.setAttribute("aria-expanded", false);
  }
}

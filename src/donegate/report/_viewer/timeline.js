// A run's events as a list in which one is selected.

const ROW = 46;
const STEP = 28;
const DRAWN_WHOLE = 300; // a longer timeline keeps only the rows in sight in the document
const ICONS = {
  good: "M3.5 8.5l3 3 6-7",
  bad: "M4.5 4.5l7 7m0-7l-7 7",
  warn: "M8 3.5v5.5m0 3.2v.1",
  claims: "M3 3.5h10v7H8l-3 2.5v-2.5H3z",
  tools: "M3.5 4.5L7 8l-3.5 3.5M9 12h4",
  other: "M8 6.5a1.5 1.5 0 100 3 1.5 1.5 0 000-3",
};

function row(entry, isSelected, onclick) {
  const isVerdict = entry.group === "claims" && entry.tone !== "plain";
  const icon = ICONS[entry.tone] ?? ICONS[entry.group] ?? ICONS.other;
  const tone = entry.type === "claimed" ? "accent" : entry.tone;
  return el(
    `div.row.${tone}${isVerdict ? ".major" : ""}${entry.trusted ? "" : ".untrusted"}`,
    { role: "option", id: `event-${entry.seq}`, "aria-selected": isSelected, onclick },
    el("span.mark", svg("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: icon }))),
    el("div.words", el("div.title", entry.title), entry.summary && el("div.summary", entry.summary)),
    entry.changed > 0 && badge("plain", `${number(entry.changed)} ${plural(entry.changed, "file")}`),
    el("time", duration(entry.seconds)),
  );
}

class Timeline {
  constructor(onSelect) {
    this.onSelect = onSelect;
    this.rows = el("div.rows");
    this.node = el("div.timeline", { role: "listbox", tabindex: 0, "aria-label": "Timeline" }, this.rows);
    this.items = [];
    this.node.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.node);
  }

  list(entries) {
    this.entries = entries;
    this.items = [];
    let top = 0;
    const add = (item, height) => (this.items.push({ ...item, top, height }), (top += height));
    entries.forEach((entry, n) => {
      if (entry.step !== entries[n - 1]?.step) add({ step: entry.step }, STEP);
      add({ entry }, ROW);
    });
    this.rows.style.height = entries.length ? `${top}px` : "";
    this.draw(true);
  }

  draw(always = false) {
    let items = this.items;
    if (items.length > DRAWN_WHOLE) {
      const { scrollTop, clientHeight } = this.node;
      items = items.filter(({ top }) => top > scrollTop - 400 && top < scrollTop + clientHeight + 400);
    }
    if (!always && items[0] === this.drawn?.[0] && items.length === this.drawn?.length) return;
    this.drawn = items;
    const nodes = items.map(({ entry, step, top, height }) => {
      const node = entry
        ? row(entry, entry === this.selected, () => this.select(entry, { isNew: true }))
        : el("div.step", { role: "presentation" }, `Step: ${step}`);
      Object.assign(node.style, { top: `${top}px`, height: `${height}px` });
      return node;
    });
    show(this.rows, this.items.length ? nodes : el("p.empty", "No event matches."));
  }

  select(entry, options) {
    const item = this.items.find((candidate) => candidate.entry === entry);
    if (!entry || !item) return;
    this.selected = entry;
    const { node } = this;
    const lowest = item.top + 2 * ROW - node.clientHeight;
    node.scrollTop = Math.min(Math.max(node.scrollTop, lowest), item.top - STEP);
    node.setAttribute("aria-activedescendant", `event-${entry.seq}`);
    this.draw(true);
    this.onSelect(entry, options);
  }

  move(by) {
    const index = this.entries.indexOf(this.selected) + by;
    this.select(this.entries[Math.max(0, Math.min(this.entries.length - 1, index))]);
  }
}

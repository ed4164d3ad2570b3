// Tables, and the lists that filter them.

const PAGE = 100; // rows that are listed at a time
const collator = new Intl.Collator("en", { numeric: true });

// A table that sorts by any column. A column is {title, value(item), cell(item), numeric}.
class Table {
  constructor(noun, columns, onPick) {
    Object.assign(this, { columns, onPick, items: [], limit: PAGE, body: el("tbody") });
    this.heads = columns.map((column) =>
      el(`th${column.numeric ? ".numeric" : ""}`, { scope: "col", onclick: () => this.sort(column) }, el("button", column.title)),
    );
    this.more = el("button.control.more", { onclick: () => ((this.limit += PAGE), this.draw()) });
    this.none = el("p.empty", `No ${noun} matches.`);
    this.node = el("div.scroll", el("table", el("thead", el("tr", this.heads)), this.body), this.more, this.none);
  }

  list(items) {
    const isSame = items.length === this.items.length && items.every((item, n) => item === this.items[n]);
    Object.assign(this, { items, limit: isSame ? this.limit : PAGE });
    this.draw();
  }

  sort(column) {
    this.direction = column === this.sorted ? -this.direction : column.numeric ? -1 : 1;
    this.sorted = column;
    this.heads.forEach((head) => head.removeAttribute("aria-sort"));
    this.heads[this.columns.indexOf(column)].setAttribute("aria-sort", this.direction > 0 ? "ascending" : "descending");
    this.draw();
  }

  compare(first, second) {
    const [a, b] = [first, second].map(this.sorted.value);
    if (a == null || b == null) return (a == null) - (b == null); // what is unknown goes last
    return this.direction * (this.sorted.numeric ? a - b : collator.compare(a, b));
  }

  draw() {
    const items = this.sorted ? this.items.toSorted((a, b) => this.compare(a, b)) : this.items;
    this.shown = items.slice(0, this.limit);
    show(this.body, this.shown.map((item) => this.row(item)));
    this.more.hidden = items.length <= this.limit;
    this.more.textContent = `Show more (${number(items.length - this.limit)} left)`;
    this.none.hidden = items.length > 0;
    this.mark(this.marked);
  }

  row(item) {
    const onkeydown = (event) => {
      const next = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling }[event.key];
      if (next) (next.focus(), event.preventDefault());
      else if (event.key === "Enter") this.onPick(item);
    };
    const cells = this.columns.map(({ numeric, cell, value }) => el(`td${numeric ? ".numeric" : ""}`, (cell ?? value)(item)));
    const row = el("tr", this.onPick ? { tabindex: 0, onclick: () => this.onPick(item), onkeydown } : {}, cells);
    return row;
  }

  mark(item) {
    this.marked = item;
    this.shown.forEach((other, n) => this.body.children[n].setAttribute("aria-current", other === item));
  }
}

function amount(title, name) {
  const cell = (item) => (item[name] == null ? "–" : number(name === "tokens" ? Math.round(item[name]) : item[name]));
  return { title, numeric: true, value: (item) => item[name], cell };
}

const text = (title, name) => ({ title, value: (item) => item[name] });

const choice = (label, all, options, onchange) =>
  el("select.control", { "aria-label": label, onchange }, el("option", { value: "" }, all), options.map(([value, name]) => el("option", { value }, name)));
